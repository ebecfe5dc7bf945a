"""mmdet's stock Faster R-CNN behind teabench's detector interface."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import teabench
from teabench_mmdet.ops import import_mmcv_ops

import_mmcv_ops()

import mmdet  # noqa: E402
from mmdet.registry import MODELS  # noqa: E402
from mmdet.structures import DetDataSample  # noqa: E402
from mmengine import Config, DefaultScope, MMLogger  # noqa: E402
from mmengine.structures import InstanceData  # noqa: E402

_CONFIG = Path(mmdet.__file__).parent / ".mim/configs/_base_/models/faster-rcnn_r50_fpn.py"
_STOCK_SIDE = 800
"""The image side for which the stock numbers of proposals were chosen."""


def _config(setup: teabench.Setup) -> Any:
    model = Config.fromfile(_CONFIG).model
    model.data_preprocessor = None
    model.backbone.init_cfg = None
    if not setup.pretrained:  # freezing only makes sense for weights that were trained
        model.backbone.update(frozen_stages=-1, norm_eval=False)
    model.roi_head.bbox_head.num_classes = setup.num_classes
    model.roi_head.bbox_roi_extractor.roi_layer.use_torchvision = True
    share = min(1.0, setup.image_size / _STOCK_SIDE)
    model.train_cfg.rcnn.sampler.num = max(32, round(512 * share**1.5))
    for proposals in (model.train_cfg.rpn_proposal, model.test_cfg.rpn):
        proposals.update(nms_pre=round(proposals.nms_pre * share), max_per_img=round(1000 * share))
    return model


def _anchor_shape(setup: teabench.Setup) -> Tensor:
    """The smallest anchor's side in strides of 4 px, and the middle height-to-width ratio."""
    if not setup.box_sizes:
        return torch.tensor([8.0, 1.0])
    width, height = np.array(setup.box_sizes).T
    side = np.quantile(np.sqrt(width * height), 0.25)
    return torch.tensor([np.clip(side / 4, 2, 8), np.median(height / width)], dtype=torch.float32)


def _in_float32(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_in_float32, value))
    return value.float() if isinstance(value, Tensor) else value


class FasterRcnn(teabench.Detector):
    anchor_shape: Tensor

    def __init__(self, setup: teabench.Setup, backbone: str) -> None:
        super().__init__()
        MMLogger.get_current_instance().setLevel(logging.ERROR)
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.model = MODELS.build(_config(setup))
        self.model.init_weights()  # first, because it would wipe a backbone that was already loaded
        if setup.pretrained:
            weights = teabench.timm_network(backbone, setup, num_classes=0).network.state_dict()
            self.model.backbone.load_state_dict(weights)
        self.normalize = teabench.Normalized(torch.nn.Identity())

        self.register_buffer("anchor_shape", _anchor_shape(setup))
        self._set_anchors()
        self.register_load_state_dict_post_hook(lambda module, _: module._set_anchors())

        # Anchors, proposals and boxes take their type from these, and bfloat16 would round them.
        for head in (self.model.rpn_head, self.model.roi_head.bbox_head):
            head.register_forward_hook(lambda _module, _inputs, output: _in_float32(output))
        self.model.roi_head.bbox_roi_extractor.register_forward_pre_hook(lambda _, inputs: _in_float32(inputs))

    def _set_anchors(self) -> None:
        scale, ratio = self.anchor_shape.tolist()
        generator = self.model.rpn_head.prior_generator
        generator.scales, generator.ratios = torch.tensor([scale]), ratio * torch.tensor([0.5, 1.0, 2.0])
        generator.base_anchors = generator.gen_base_anchors()

    @staticmethod
    def _samples(images: Tensor) -> list[DetDataSample]:
        shape = tuple(images.shape[2:])
        facts = dict.fromkeys(("img_shape", "ori_shape", "pad_shape", "batch_input_shape"), shape)
        return [DetDataSample(metainfo=facts | {"scale_factor": (1.0, 1.0)}) for _ in images]

    def loss(self, images: Tensor, targets: teabench.Targets) -> Tensor:
        samples = self._samples(images)
        for sample, (boxes, labels) in zip(samples, targets.unpadded(), strict=True):
            sample.gt_instances = InstanceData(bboxes=boxes, labels=labels)
        return self.model.parse_losses(self.model.loss(self.normalize(images), samples))[0]

    def predict(self, images: Tensor, limits: teabench.Limits) -> list[teabench.Detections]:
        self.model.roi_head.test_cfg.update(score_thr=limits.min_score, max_per_img=limits.max_detections)
        proposals = self.model.rpn_head.test_cfg
        if limits.max_detections > teabench.Limits().max_detections:  # crowded images need more proposals
            proposals.update({key: max(proposals[key], limits.max_detections) for key in ("nms_pre", "max_per_img")})
        results = self.model.predict(self.normalize(images), self._samples(images), rescale=False)
        found = [result.pred_instances for result in results]
        return [teabench.Detections(image.bboxes, image.scores, image.labels) for image in found]
