"""Checking that results are honest and may be ranked together."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from teabench.console import warn
from teabench.errors import TeabenchError, describe
from teabench.metrics.metric import Metric
from teabench.metrics.outcomes import Outcomes
from teabench.protocol import Protocol
from teabench.results.result import Evaluation, Extra, Result, RunId
from teabench.results.timing import latest


def extra_metrics(outcomes: Outcomes, metrics: Iterable[Metric]) -> dict[str, Extra]:
    """The plugins' metrics. One that fails is reported and left out."""
    values = {}
    for metric in metrics:
        if metric.task == outcomes.task:
            try:
                values[metric.name] = Extra(value=metric.value(outcomes), percent=metric.percent)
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


def check_scores(path: Path, result: Result, metrics: Mapping[str, Metric]) -> set[str]:
    """Raise unless every stored score follows from the stored outcomes.

    Returns the plugins' metrics that could not be computed again, and so are not vouched for.
    """
    task, faults = result.task, []
    scored: list[Result | Evaluation] = [result, *result.evaluations]
    for one in scored:
        faults += [_mismatch(one.metrics, task.scores(one.outcomes), "metrics"), task.impossibility(one.outcomes)]
    again = extra_metrics(result.outcomes, [metrics[name] for name in result.extra_metrics if name in metrics])
    faults += [_mismatch(result.extra_metrics[name].value, extra.value, name) for name, extra in again.items()]
    if fault := next(filter(None, faults), None):
        raise TeabenchError(f"{path}: {fault}. The file was edited or damaged.")
    if result.metrics[task.headline.name] is None:
        raise TeabenchError(f"{path}: its test set has no objects, so it cannot be ranked.")
    return result.extra_metrics.keys() - again.keys()


def conditions_for(suite: str, split_fingerprint: str, protocol: Protocol) -> dict[str, Any]:
    """What all rows of a leaderboard must share."""
    return {"suite": suite, "data fingerprint": split_fingerprint} | protocol.shared()


def conditions(result: Result) -> dict[str, Any]:
    return conditions_for(result.suite, result.dataset.split_fingerprint, result.protocol)


def differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    def both(key: str) -> str:
        a, b = ours.get(key), theirs.get(key)
        return key if len(str(a)) + len(str(b)) > 200 else f"{key} ({a} against {b})"

    return [both(key) for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]


def _test_set(result: Result) -> dict[str, Any]:
    return {"test set": result.outcomes.test_set(), "synthetic": result.dataset.synthetic}


def _model(result: Result) -> dict[str, Any]:
    """What all runs of a row must share."""
    about = result.about
    facts = {"code": about.code, "training version": about.training_version, "pretraining": about.pretraining}
    if result.training is None or result.training.tuning is None or result.recipe is None:
        return facts
    recipe = result.recipe.model_dump() | {"learning_rate": result.training.tuning.stated}  # a search's may differ
    return facts | {"parameters": result.parameters, "epochs": result.protocol.epochs_of(result.model)} | recipe


def with_evaluations(result: Result, newer: Iterable[Evaluation]) -> Result:
    """The result with these evaluations in place of any of the same test set and runtime."""
    by_place = {evaluation.place: evaluation for evaluation in (*result.evaluations, *newer)}
    return result.model_copy(update={"evaluations": tuple(by_place[place] for place in sorted(by_place))})


def _same_outcomes(first: Result, second: Result) -> bool:
    described = {"images", "groups", "slices"}  # these can change without any training
    return first.outcomes.model_dump(exclude=described) == second.outcomes.model_dump(exclude=described)


def merged(results: Mapping[Path, Result]) -> Sequence[Result]:
    """One result for each run, by model and seed. Raises if they cannot share a leaderboard."""
    runs: dict[RunId, tuple[Path, Result]] = {}
    firsts: dict[object, tuple[Path, dict[str, Any]]] = {}
    for path, result in results.items():
        shared = {
            "leaderboard": conditions(result),
            ("fold", result.fold): _test_set(result),
            ("model", result.model): _model(result),
        }
        for among, facts in shared.items():
            other, theirs = firsts.setdefault(among, (path, facts))
            if found := differences(theirs, facts):
                raise TeabenchError(
                    f"{other} and {path} cannot be ranked together. They differ in: {', '.join(found)}."
                )
        if result.run in runs:
            other, earlier = runs[result.run]
            if not _same_outcomes(earlier, result):
                raise TeabenchError(f"{other} and {path} are different runs of {result.run}. Remove one.")
            both = {"timings": latest(earlier.timings + result.timings), "evaluations": earlier.evaluations}
            result = with_evaluations(result.model_copy(update=both), result.evaluations)
        runs[result.run] = path, result
    return sorted((result for _, result in runs.values()), key=lambda result: (result.model, result.seed))
