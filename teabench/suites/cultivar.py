"""Cultivar recognition, with the protocol and the three tables of Zhu et al. (2022)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from teabench.display.table import Table
from teabench.metrics.outcomes import Outcomes
from teabench.protocol import Protocol
from teabench.results.row import Row
from teabench.suites.selection import ablation_studies, comparison_rows
from teabench.suites.suite import Suite
from teabench.tasks.classification.views import class_table


def _summed(row: Row) -> dict[str, Any]:
    return row.first.task.scores(Outcomes.joined([result.outcomes for result in row.results]))


def _of_cultivars(row: Row) -> bool:
    """Whether the data is named for cultivars. Its description may mention them for any reason, even to deny it."""
    data = row.first.dataset
    return "cultivar" in f"{data.name} {data.title}".lower()


def _table(title: str, caption: str, rows: Sequence[Row], single: bool = False) -> Table:
    note = "Counts are summed over each model's runs." if any(len(row.results) > 1 for row in rows) else ""
    scores = {row.title: _summed(row) for row in rows}
    return replace(class_table(title, scores, single, note, cultivars=all(map(_of_cultivars, rows))), caption=caption)


def _tables(rows: Sequence[Row]) -> list[Table]:
    proposed = [row for row in rows if row.about.role == "proposed"]
    subject = max(proposed or rows, key=lambda row: row.mean("oa") or 0)
    alone = f"{subject.title} by {'cultivar' if _of_cultivars(subject) else 'class'}"
    tables = [
        _table(f"Table 1: {alone}", alone, [subject], single=True),
        _table("Table 2: comparison", "Model comparison", comparison_rows(rows)),
    ]
    for study, steps in ablation_studies(rows).items():
        named = f", {study}" if study else ""
        tables.append(_table(f"Table 3: ablation{named}", f"Ablation{named}", steps))
    return tables


SUITE = Suite(
    "cultivar",
    "classification",
    Protocol(
        split=(6, 2, 2),
        image_size=224,
        epochs=20,
        augmentation=("bright", "dim", "gaussian", "salt-pepper", "flip"),
    ),
    _tables,
    title="image classification",
    demo="demo-cultivar",
)
