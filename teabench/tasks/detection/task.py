"""The detection task."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from teabench.data.images import Resize
from teabench.data.records import Record
from teabench.errors import TeabenchError
from teabench.metrics.metric import Metric
from teabench.protocol import Protocol
from teabench.tasks.detection import scores, windows
from teabench.tasks.detection.exchange import CocoExchange
from teabench.tasks.detection.labelling import BoxLabelling
from teabench.tasks.detection.matching import IOU_THRESHOLDS, match, match_in_full, truth_of
from teabench.tasks.detection.outcomes import SIZES, DetectionOutcomes
from teabench.tasks.detection.views import BoxViews
from teabench.tasks.task import Scored, Task, Validation

if TYPE_CHECKING:
    from teabench.tasks.torch_task import TorchTask

_STRIDE = 32
_CHANCE_AP50 = 0.01
_AP50, _AP50_95 = range(1), range(len(IOU_THRESHOLDS))


def _ap(name: str, title: str, levels: range, size: int | None = None) -> Metric:
    """AP ranks detections by score, and the scores of different trainings are not on one scale: no pooling."""
    compute, without = partial(scores.ap, levels, size), partial(scores.ap_without, levels, size)
    return Metric(name, "detection", compute, title=title, bounds=(0, 1), pooled=False, without=without)


def _at_threshold(name: str, title: str) -> Metric:
    compute: Callable[[Any], float | None] = partial(scores.at_threshold, name)
    return Metric(name, "detection", compute, title=title, bounds=(0, 1), pooled=True)


class Detection(Task):
    name = "detection"
    labelling, exchange, views = BoxLabelling(), CocoExchange(), BoxViews()
    metrics = (
        _ap("ap50", "mAP50", _AP50),
        _ap("ap50_95", "mAP50-95", _AP50_95),
        _at_threshold("precision", "P"),
        _at_threshold("recall", "R"),
        _at_threshold("f1", "F1"),
        *(_ap(f"ap_{name}", f"AP {name}", _AP50_95, size) for size, name in enumerate(SIZES)),
        Metric(
            "count_error",
            "detection",
            scores.count_error,
            percent=False,
            title="Counting error",
            higher_is_better=False,
            bounds=(0, np.inf),
            pooled=True,
        ),
    )
    condition_metric = "f1"
    pools = False
    tiles = True

    def resize(self, image_size: int, tile_size: int | None = 0, largest: int = 0) -> Resize:
        return Resize(image_size, pad=True, tile=tile_size or 0, largest=largest)

    def tile_size(self, train: Sequence[Record], image_size: int) -> int:
        return windows.tile_size(train, image_size)

    def check(self, protocol: Protocol) -> None:
        if protocol.image_size % _STRIDE:
            raise TeabenchError(
                f"Detectors need an image size that is a multiple of {_STRIDE}, and {protocol.image_size} is not. "
                f"Try --image-size {_STRIDE * round(protocol.image_size / _STRIDE)}."
            )

    def search_size(self, image_size: int) -> int:
        return image_size  # small objects vanish at a smaller one

    def outcomes(self, scored: Scored) -> DetectionOutcomes:
        truths = [truth_of(record, scored.classes) for record in scored.records]
        return match_in_full(scored.predictions, truths, scored.classes, scored.threshold)

    def validation(self, scored: Scored, tempered: bool = False) -> Validation:
        truths = [truth_of(record, scored.classes) for record in scored.records]
        outcomes = match(scored.predictions, truths, scored.classes)
        threshold = scores.SortedDetections(outcomes).best_threshold()
        recall = scores.at_threshold("recall", outcomes.model_copy(update={"threshold": threshold}))
        return Validation(self.headline.value(outcomes) or 0.0, None, recall or 0.0, _CHANCE_AP50, threshold)

    def scores(self, outcomes: DetectionOutcomes) -> dict[str, Any]:
        values = {metric.name: metric.value(outcomes) for metric in self.metrics}
        return values | {"threshold": outcomes.threshold, "classes": scores.by_class(outcomes)}

    def chance(self, outcomes: DetectionOutcomes) -> float:
        return _CHANCE_AP50

    def impossibility(self, outcomes: DetectionOutcomes) -> str | None:
        hits = np.flatnonzero(matched := np.asarray(outcomes.matched))
        cells = outcomes.image_of_each()[hits] * len(outcomes.classes) + np.asarray(outcomes.labels)[hits]
        objects, matched = np.array(outcomes.objects).ravel(), matched[hits]
        if any((np.bincount(cells, matched >> level & 1, len(objects)) > objects).any() for level in _AP50_95):
            return "more detections are marked as matched than there are objects"
        return None

    def for_torch(self, classes: Sequence[str], resize: Resize) -> "TorchTask":
        from teabench.tasks.detection.torch_task import TorchDetection

        return TorchDetection(classes, resize)
