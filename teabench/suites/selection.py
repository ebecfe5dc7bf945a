"""Which rows belong in a comparison table and which in an ablation table, by what their plugins say."""

from collections.abc import Sequence

from teabench.results.row import Row


def comparison_rows(rows: Sequence[Row]) -> list[Row]:
    """The baselines, then the proposed models."""
    return [row for role in ("baseline", "proposed") for row in rows if row.about.role == role]


def modules_in(study: str | None, row: Row) -> Sequence[str]:
    """What the row adds in this study. A base that is a step of another study adds nothing here."""
    return row.about.modules if row.about.study == study else ()


def ablation_studies(rows: Sequence[Row]) -> dict[str | None, list[Row]]:
    """Each study's steps and the models that they extend, fewest modules first. None is the study without a title."""
    bases = {row.about.extends for row in rows}
    steps = [row for row in rows if row.about.extends or (row.about.role == "ablation" and row.name not in bases)]
    studies = {}
    for study in sorted({row.about.study for row in steps}, key=lambda study: study or ""):
        own = [row for row in steps if row.about.study == study]
        names = {name for row in own for name in (row.name, row.about.extends)}
        members = [row for row in rows if row.name in names]
        studies[study] = sorted(
            members, key=lambda row: (len(modules_in(study, row)), row.first.parameters or 0, row.name)
        )
    return studies
