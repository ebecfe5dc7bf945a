"""Reading result files of format 1."""

from typing import Any

from teabench.errors import TeabenchError
from teabench.results.result import Result
from teabench.schema import validate


def _as_format_2(old: dict[str, Any]) -> dict[str, Any]:
    new = {name: value for name, value in old.items() if name not in ("hardware", "versions")}
    rate = old["recipe"]["learning_rate"]
    return new | {
        "schema_version": 2,
        "fold": None,
        "protocol": old["protocol"] | {"tile_size": 0},
        "about": old["about"] | {"training_version": 1},
        "dataset": old["dataset"] | {"split_fingerprint": old["dataset"]["fingerprint"]},
        # Format 1 does not say how long a timing took, so none of them gives way to a brief one.
        "timings": [timing | {"sitting": None, "brief": False} for timing in old.get("timings", ())],
        "training": old["training"]
        | {"hardware": old["hardware"], "versions": old["versions"], "tuning": {"stated": rate, "learning_rate": rate}},
    }


def from_format_1(document: dict[str, Any], source: str) -> Result:
    """Everything that the file holds is kept. Metrics that format 1 lacks are computed from its outcomes."""
    try:
        result = validate(Result, _as_format_2(document), source)
    except (KeyError, TypeError) as error:
        raise TeabenchError(f"{source}: a part is missing or malformed ({error}).") from None
    return result.model_copy(update={"metrics": result.task.scores(result.outcomes) | result.metrics})
