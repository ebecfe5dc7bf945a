"""Checking that results are honest and may be ranked together."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from teabench.console import warn
from teabench.errors import TeabenchError, describe
from teabench.metrics.matching import IOU_THRESHOLDS
from teabench.metrics.outcomes import DetectionOutcomes, Metric, Outcomes
from teabench.metrics.scoring import HEADLINE, scores
from teabench.protocol import Protocol
from teabench.results.result import Extra, Result


def extra_metrics(outcomes: Outcomes, metrics: Iterable[Metric]) -> dict[str, Extra]:
    """The plugins' metrics. One that fails is reported and left out."""
    values = {}
    for metric in metrics:
        if metric.task == outcomes.task:
            try:
                value = metric.compute(outcomes)
                defined = value is not None and math.isfinite(value)
                values[metric.name] = Extra(value=value if defined else None, percent=metric.percent)
            except Exception as error:
                warn(f"The metric '{metric.name}' failed. {describe(error)}")
    return values


def _mismatch(stored: Any, computed: Any, where: str) -> str | None:
    if isinstance(computed, dict) and isinstance(stored, dict) and stored.keys() == computed.keys():
        return next(filter(None, (_mismatch(stored[k], computed[k], f"{where}.{k}") for k in computed)), None)
    if isinstance(computed, float) and isinstance(stored, float) and math.isclose(stored, computed, abs_tol=1e-9):
        return None
    if type(stored) is type(computed) and stored == computed:
        return None
    return f"{where} is {str(stored)[:60]}, but its outcomes give {str(computed)[:60]}"


def check_scores(path: Path, result: Result, metrics: Mapping[str, Metric]) -> None:
    """Raise unless every stored score follows from the stored outcomes."""
    known = [metrics[name] for name in result.extra_metrics if name in metrics]
    faults = [_mismatch(result.metrics, scores(result.outcomes), "metrics")] + [
        _mismatch(result.extra_metrics[name].value, extra.value, name)
        for name, extra in extra_metrics(result.outcomes, known).items()
    ]
    outcomes = result.outcomes
    if isinstance(outcomes, DetectionOutcomes) and _overmatched(outcomes):
        faults.append("more detections are marked as matched than there are objects")
    if fault := next(filter(None, faults), None):
        raise TeabenchError(f"{path}: {fault}. The file was edited or damaged.")
    if result.metrics[HEADLINE[outcomes.task]] is None:
        raise TeabenchError(f"{path}: its test set has no objects, so it cannot be ranked.")


def _overmatched(outcomes: DetectionOutcomes) -> bool:
    images = np.repeat(np.arange(len(outcomes.detections)), outcomes.detections)
    cells = images * len(outcomes.classes) + np.array(outcomes.labels, int)
    objects, matched = np.array(outcomes.objects).ravel(), np.array(outcomes.matched, int)
    levels = range(len(IOU_THRESHOLDS))
    return any((np.bincount(cells, matched >> level & 1, len(objects)) > objects).any() for level in levels)


def conditions_for(suite: str, fingerprint: str, protocol: Protocol) -> dict[str, Any]:
    """What all rows of a leaderboard must share."""
    return {"suite": suite, "data fingerprint": fingerprint} | protocol.shared()


def conditions(result: Result) -> dict[str, Any]:
    return conditions_for(result.suite, result.dataset.fingerprint, result.protocol)


def differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    def both(key: str) -> str:
        long = len(str(ours[key])) + len(str(theirs[key])) > 200
        return key if long else f"{key} ({ours[key]} against {theirs[key]})"

    return [both(key) for key in ours if ours[key] != theirs[key]]


def _test_set(result: Result) -> dict[str, Any]:
    keys = {"task", "classes", "groups", "slices", "truth", "objects"}
    return {"test set": result.outcomes.model_dump(include=keys), "synthetic": result.dataset.synthetic}


def _model(result: Result) -> dict[str, Any]:
    facts = {"parameters": result.parameters, "pretraining": result.about.pretraining}
    return facts | {"epochs": len(result.training.curve)} | result.recipe.model_dump()


def merged(results: Mapping[Path, Result]) -> list[Result]:
    """One result for each model and seed, in a fixed order. Raises if they cannot share a leaderboard."""
    runs: dict[tuple[str, int], Result] = {}
    paths: dict[tuple[str, int], Path] = {}
    for path, result in results.items():
        run = result.model, result.seed
        first = next(iter(runs), None)
        sibling = next((other for other in runs if other[0] == result.model), None)
        for other, facts in ((first, conditions), (first, _test_set), (sibling, _model)):
            if other and (found := differences(facts(runs[other]), facts(result))):
                raise TeabenchError(
                    f"{paths[other]} and {path} cannot be ranked together. They differ in: {', '.join(found)}."
                )
        if run in runs:
            if runs[run].outcomes != result.outcomes:
                raise TeabenchError(
                    f"{paths[run]} and {path} are different runs of {result.model} with seed {result.seed}. Remove one."
                )
            timings = {timing.column: timing for timing in runs[run].timings + result.timings}
            result = result.model_copy(update={"timings": tuple(timings[key] for key in sorted(timings))})
        runs[run], paths[run] = result, path
    return [runs[run] for run in sorted(runs)]
