"""Choosing among an output folder's trained runs. None of this needs torch."""

from collections.abc import Iterable, Sequence

from teabench.errors import TeabenchError, suggest
from teabench.metrics.counts import mean
from teabench.results.result import Result
from teabench.results.store import Store


def runs_of(store: Store, models: Sequence[str] | None) -> list[Result]:
    """The runs of these models, or of all, that have weights, by model and seed. Raises if there is none."""
    results = sorted(store.results().values(), key=lambda result: (result.model, result.seed))
    names = {result.model for result in results}
    for model in models or ():
        if model not in names:
            raise TeabenchError(f"{store.root} has no model '{model}'. {suggest(model, names)}")
        if not store.with_weights(result for result in results if result.model == model):
            raise TeabenchError(f"{store.root} has no weights for '{model}'. Give the --out folder that trained it.")
    return store.required_weights(result for result in results if not models or result.model in models)


def by_model(results: Iterable[Result]) -> dict[str, list[Result]]:
    runs: dict[str, list[Result]] = {}
    for result in results:
        runs.setdefault(result.model, []).append(result)
    return runs


def choose(store: Store, model: str | None, seed: int | None) -> Result:
    """The named run. What is left open goes by validation, never by test.

    That is the model whose runs have the best mean, and then the best of its runs.
    """
    wanted = [result for result in runs_of(store, [model] if model else None) if seed in (None, result.seed)]
    if not wanted:
        raise TeabenchError(f"{store.root} has no such run with seed {seed}.")

    def validation(result: Result) -> float:
        return result.training.best_score if result.training else 0

    best_model = max(by_model(wanted).values(), key=lambda runs: mean(map(validation, runs)) or 0)
    return max(best_model, key=validation)
