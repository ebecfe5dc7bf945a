"""Printing data on standard output."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from teabench.console import printable
from teabench.display.formats import terminal
from teabench.display.table import Table


def print_json(value: object, indent: int | None = None) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=indent))


def print_table(table: Table) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 400
    console.print(terminal(table))
    if table.note:
        print(printable(table.note))


def print_scores(suite: str, scores: Mapping[str, Any], plugins: Iterable[Path]) -> None:
    from teabench.extensions.registry import Registry
    from teabench.tasks.registry import TASKS

    task = TASKS[Registry(plugins, quiet=True).suite(suite).task]
    for table in task.views.score_tables(scores):
        print_table(table)
    for metric in task.metrics:
        if scores[metric.name] is not None:
            print(f"{metric.heading}: {metric.shown(scores[metric.name])}")
    for name, value in scores.get("extra_metrics", {}).items():
        print(printable(f"{name}: {'–' if value is None else format(value, '.4f')}"))
