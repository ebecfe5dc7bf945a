"""Cultivar recognition, with the protocol and the three tables of Zhu et al. (2022)."""

from collections.abc import Mapping, Sequence
from typing import Any

from teabench.display.table import Cell, Table, number, percent
from teabench.metrics.classification import scores_from_counts
from teabench.protocol import Protocol
from teabench.results.row import Row
from teabench.suites.selection import ablation_rows, comparison_rows
from teabench.suites.suite import Suite

_COUNTS = ("tp", "tn", "fp", "fn")
_SCORES = ("accuracy", "precision", "recall", "f1")


def class_table(title: str, scores: Mapping[str, Mapping[str, Any]], single: bool = False, note: str = "") -> Table:
    """A line for each model and class. `single` gives the layout of Table 1, which has one model."""
    rows = []
    for model, of_model in scores.items():
        for line, (name, of_class) in enumerate(of_model["classes"].items()):
            cells: list[Cell] = [
                name,
                *(of_class[key] for key in _COUNTS),
                *(percent(of_class[k]) for k in _SCORES),
            ]
            cells += ["", ""] if line else [percent(of_model["oa"]), number(of_model["kappa"])]
            rows.append(cells if single else ["" if line else model, *cells])
    first, accuracy = (["Cultivar"], "Acc (%)") if single else (["Model", "Cultivars"], "ACC (%)")
    columns = [*first, "TP", "TN", "FP", "FN", accuracy, "P (%)", "R (%)", "F1-score (%)", "OA (%)", "Kc"]
    return Table(title, columns, rows, note)


def _pooled(row: Row) -> dict[str, Any]:
    counts: dict[str, Any] = {
        name: tuple(sum(result.metrics["classes"][name][key] for result in row.results) for key in _COUNTS)
        for name in row.first.outcomes.classes
    }
    return scores_from_counts(counts)


def _tables(rows: Sequence[Row]) -> list[Table]:
    def table(title: str, chosen: Sequence[Row], single: bool = False) -> Table:
        summed = "Counts are summed over each model's seeds." if any(len(r.results) > 1 for r in chosen) else ""
        note = summed if chosen else "None of this table's models was run."
        return class_table(title, {row.title: _pooled(row) for row in chosen}, single, note)

    proposed = [row for row in rows if row.about.role == "proposed"]
    subject = max(proposed or rows, key=lambda row: row.mean("oa") or 0)
    return [
        table(f"Table 1: {subject.title} by cultivar", [subject], single=True),
        table("Table 2: comparison", comparison_rows(rows)),
        table("Table 3: ablation", ablation_rows(rows)),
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
