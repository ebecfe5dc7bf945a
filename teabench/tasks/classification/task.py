"""The classification task."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from teabench.data.dataset import Dataset
from teabench.data.images import Resize
from teabench.data.split import Splits
from teabench.errors import TeabenchError
from teabench.metrics.counts import mean
from teabench.metrics.metric import Metric
from teabench.protocol import Protocol
from teabench.tasks.classification import probabilities, scores
from teabench.tasks.classification.control import border_accuracy
from teabench.tasks.classification.exchange import CsvExchange
from teabench.tasks.classification.labelling import ClassLabelling
from teabench.tasks.classification.outcomes import ClassificationOutcomes, pack_probabilities
from teabench.tasks.classification.views import ClassViews
from teabench.tasks.task import Scored, Task, Validation

if TYPE_CHECKING:
    from teabench.tasks.torch_task import TorchTask

_LEAST_SEARCH_SIZE = 96


def _metric(name: str, title: str, compute: Callable[[Any], float | None] | None = None, **more: Any) -> Metric:
    """Without `compute`, the entry of that name in the scores from the confusion matrix."""
    compute = compute or (lambda outcomes: scores.scores(outcomes)[name])
    return replace(Metric(name, "classification", compute, title=title, bounds=(0, 1), pooled=True), **more)


class Classification(Task):
    name = "classification"
    labelling, exchange, views = ClassLabelling(), CsvExchange(), ClassViews()
    metrics = (
        _metric("oa", "OA", scores.accuracy, without=scores.accuracy_without),
        _metric("kappa", "Kappa", percent=False, bounds=(-1, 1)),
        _metric("macro_f1", "Macro F1"),
        _metric("auroc", "AUROC", probabilities.auroc, pooled=False),  # trainings do not share a scale
        *(_metric(f"top{k}", f"Top-{k}", partial(probabilities.top_k, k)) for k in (2, 3, 5)),
        _metric("ece", "Calibration error", probabilities.calibration_error, higher_is_better=False),
    )
    condition_metric = "oa"
    pools = True
    tiles = False

    def resize(self, image_size: int, tile_size: int | None = 0, largest: int = 0) -> Resize:
        return Resize(image_size, pad=False)

    def check(self, protocol: Protocol) -> None:
        if "mosaic" in protocol.augmentation:
            raise TeabenchError("The augmentation 'mosaic' mixes images, so it is for detection only.")
        if protocol.tile_size:
            raise TeabenchError("--tile-size is for detection only: a classifier gives one label to a whole photo.")

    def search_size(self, image_size: int) -> int:
        return min(image_size, max(_LEAST_SEARCH_SIZE, image_size // 64 * 32))

    def outcomes(self, scored: Scored) -> ClassificationOutcomes:
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(scored.classes)}
        found = np.array(scored.predictions)
        return ClassificationOutcomes(
            classes=tuple(scored.classes),
            groups=tuple(range(len(found))),
            truth=tuple(numbers[record.label] for record in scored.records),
            predicted=found.argmax(1).tolist(),
            log_probabilities=pack_probabilities(found),
        )

    def validation(self, scored: Scored, tempered: bool = False) -> Validation:
        outcomes = self.outcomes(scored)
        found = scores.scores(outcomes)
        recall = mean(of_class["recall"] for of_class in found["classes"].values())
        cross_entropy = probabilities.tempered_loss if tempered else probabilities.loss
        loss = cross_entropy(np.array(scored.predictions, float), outcomes.truth)
        return Validation(found["oa"], loss, recall or 0.0, self.chance(outcomes), None)

    def scores(self, outcomes: ClassificationOutcomes) -> dict[str, Any]:
        return {metric.name: metric.value(outcomes) for metric in self.metrics} | scores.scores(outcomes)

    def chance(self, outcomes: ClassificationOutcomes) -> float:
        return max(Counter(outcomes.truth).values()) / len(outcomes.truth)

    def control(self, dataset: Dataset, splits: Splits) -> float:
        return border_accuracy(dataset, splits)

    def for_torch(self, classes: Sequence[str], resize: Resize) -> "TorchTask":
        from teabench.tasks.classification.torch_task import TorchClassification

        return TorchClassification(classes, resize)
