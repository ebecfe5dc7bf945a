"""What a suite and a paper consist of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from teabench.display.table import Table
from teabench.protocol import Protocol
from teabench.results.row import Row
from teabench.schema import TaskName


@dataclass(frozen=True)
class Suite:
    """A task, its default protocol and its tables. It can run every model of that task."""

    name: str
    task: TaskName
    protocol: Protocol
    """The defaults, which a dataset spec and then the command line may change."""
    tables: Callable[[Sequence[Row]], Sequence[Table]] = lambda rows: ()
    """The tables that follow the ranking."""
    title: str | None = None
    demo: str | None = None
    """The dataset spec to use when the user gives no data."""


@dataclass(frozen=True)
class Claim:
    """A paper's claim that one model beats another. The index says what each leaderboard makes of it."""

    text: str
    model: str
    over: str
    measure: str = "score"
    """`score` for the task's headline metric, `latency`, or the name of another of the task's metrics."""
    gain: float | None = None
    """The difference that the paper reports, as a fraction. The index says whether the interval excludes it."""


@dataclass(frozen=True)
class Paper:
    """Figures that others report. They are shown apart and never ranked."""

    name: str
    suite: str
    citation: str
    note: str
    tables: Callable[[], Sequence[Table]]
    claims: Sequence[Claim] = ()
    datasets: Sequence[str] | None = None
    """The names of the datasets whose pages show its tables, as the index does. None for all pages of its suite."""
    bibtex: Mapping[str, str] = field(default_factory=dict)
    """BibTeX fields as plain text, for whatever model or dataset has the same `citation`."""
