"""Printing data on standard output."""

import json
from collections.abc import Mapping
from typing import Any

from rich.console import Console

from teabench.console import printable
from teabench.display.formats import terminal
from teabench.display.table import Table, percent


def print_json(value: object, indent: int | None = None) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=indent))


def print_table(table: Table) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 400
    console.print(terminal(table))
    if table.note:
        print(printable(table.note))


def print_scores(scores: Mapping[str, Any]) -> None:
    from teabench.suites.cultivar import class_table

    if "oa" in scores:
        print_table(class_table("Scores", {"": scores}, single=True))
        names = list(scores["classes"])
        rows = [[name, *counts] for name, counts in zip(names, scores["confusion"], strict=True)]
        print_table(Table("Confusion matrix", ["True \\ predicted", *names], rows))
    else:
        keys = ("ap50", "ap50_95", "precision", "recall", "f1")
        lines = [*scores["classes"].items(), ("(all)", scores)]
        note = "P, R and F1 need --threshold, chosen on validation images." if scores["threshold"] is None else ""
        columns = ["Class", "AP50 (%)", "AP50-95 (%)", "P (%)", "R (%)", "F1 (%)"]
        print_table(Table("Scores", columns, [[n, *(percent(s.get(key)) for key in keys)] for n, s in lines], note))
    for name, value in scores.get("extra_metrics", {}).items():
        print(printable(f"{name}: {'–' if value is None else format(value, '.4f')}"))
