"""Which rows belong in a comparison table and which in an ablation table, by what their plugins say."""

from collections.abc import Sequence

from teabench.results.row import Row


def comparison_rows(rows: Sequence[Row]) -> list[Row]:
    """The baselines, then the proposed models."""
    return [row for role in ("baseline", "proposed") for row in rows if row.about.role == role]


def ablation_rows(rows: Sequence[Row]) -> list[Row]:
    """The base and each step from it, fewest modules first."""
    bases = {row.about.extends for row in rows}
    steps = [row for row in rows if row.about.extends or row.name in bases or row.about.role == "ablation"]
    return sorted(steps, key=lambda row: (len(row.about.modules), row.first.parameters))
