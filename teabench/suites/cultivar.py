"""Cultivar recognition, with the protocol and the three tables of Zhu et al. (2022)."""

from collections.abc import Sequence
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


def _table(title: str, rows: Sequence[Row], single: bool = False) -> Table:
    note = "Counts are summed over each model's runs." if any(len(row.results) > 1 for row in rows) else ""
    return class_table(title, {row.title: _summed(row) for row in rows}, single, note)


def _tables(rows: Sequence[Row]) -> list[Table]:
    proposed = [row for row in rows if row.about.role == "proposed"]
    subject = max(proposed or rows, key=lambda row: row.mean("oa") or 0)
    return [
        _table(f"Table 1: {subject.title} by cultivar", [subject], single=True),
        _table("Table 2: comparison", comparison_rows(rows)),
        *(
            _table(f"Table 3: ablation, {study}" if study else "Table 3: ablation", steps)
            for study, steps in ablation_studies(rows).items()
        ),
    ]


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
    title="Cultivar recognition",
    demo="demo-cultivar",
)
