"""`DenseDetector.predict` for one image, as an ONNX graph."""

import numpy as np
import onnx

from teabench.interface.networks import Limits

_GRAPH = """
<ir_version: 8, opset_import: ["": 18]>
nms (float[1, N, 4] nms_all_boxes, float[1, N, K] nms_all_scores)
    => (float[detections, 4] boxes, float[detections] scores, int64[detections] labels)
{{
    nms_most = Constant <value_ints = [{most}]> ()
    nms_iou = Constant <value_floats = [{iou:.9e}]> ()
    nms_floor = Constant <value_floats = [{floor:.9e}]> ()
    nms_image = Constant <value_int = 0> ()
    nms_class_column = Constant <value_int = 1> ()
    nms_box_column = Constant <value_int = 2> ()

    # Each row that is kept holds the numbers of its image, its class and its box.
    nms_by_class = Transpose <perm = [0, 2, 1]> (nms_all_scores)
    nms_kept = NonMaxSuppression (nms_all_boxes, nms_by_class, nms_most, nms_iou, nms_floor)
    nms_kept_scores = GatherND (nms_by_class, nms_kept)

    nms_found = Shape (nms_kept_scores)
    nms_count = Min (nms_found, nms_most)
    scores, nms_order = TopK (nms_kept_scores, nms_count)
    nms_best = Gather (nms_kept, nms_order)
    labels = Gather <axis = 1> (nms_best, nms_class_column)
    nms_places = Gather <axis = 1> (nms_best, nms_box_column)
    nms_candidates = Gather (nms_all_boxes, nms_image)
    boxes = Gather (nms_candidates, nms_places)
}}
"""


def nms_graph(iou: float, limits: Limits) -> onnx.ModelProto:
    """From all candidates to the `boxes`, `scores` and `labels` that reach the threshold, best first."""
    floor = np.nextafter(np.float32(limits.min_score), np.float32(0))  # ONNX keeps only scores above it
    model = onnx.parser.parse_model(_GRAPH.format(most=limits.max_detections, iou=iou, floor=floor))
    usage = "None: the outputs are the detections, best first. boxes are x1, y1, x2, y2 in input pixels, and "
    onnx.helper.set_model_props(model, {"postprocessing": usage + "labels count from 0."})
    return model
