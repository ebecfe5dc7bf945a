"""The hooks that a plugin may implement. Mark each with `@teabench.hookimpl`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from teabench.data.formats import Reader
    from teabench.interface.model import Model
    from teabench.metrics.metric import Metric
    from teabench.suites.suite import Paper, Suite

hookspec = pluggy.HookspecMarker("teabench")
hookimpl = pluggy.HookimplMarker("teabench")


@hookspec
def teabench_models() -> Iterable["Model"]:
    """Models, which run by default in their suite."""
    return ()


@hookspec
def teabench_find_model(name: str) -> "Model | None":
    """The model of this name, if it belongs to a family too large to list, such as `timm/<name>`."""


@hookspec
def teabench_readers() -> Iterable["Reader"]:
    """Label formats."""
    return ()


@hookspec
def teabench_metrics() -> Iterable["Metric"]:
    """Further scores, each a column of the ranking that can also rank it."""
    return ()


@hookspec
def teabench_suites() -> Iterable["Suite"]:
    """Suites."""
    return ()


@hookspec
def teabench_papers() -> Iterable["Paper"]:
    """Figures that a paper reports, shown apart on its suite's leaderboards."""
    return ()
