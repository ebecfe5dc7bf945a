"""Assembling a leaderboard's page and its tables from results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from teabench.display import latex
from teabench.display.formats import code_block, escape, markdown, markdown_grid, plain
from teabench.display.spreadsheet import csv_text
from teabench.display.table import Table
from teabench.files import slug
from teabench.metrics.metric import Metric
from teabench.report import cautions, details, evaluations, ranking, scores
from teabench.report.figures import PAGE, Figure, figures_for
from teabench.report.methods import Methods
from teabench.report.references import bibliography
from teabench.report.standings import Standings, make_rows, rank
from teabench.report.verdicts import Comparison
from teabench.results.result import Failure, Result
from teabench.results.row import Row
from teabench.results.store import MARK
from teabench.suites.conditions import condition_tables
from teabench.suites.suite import Paper, Suite
from teabench.tasks.task import Task

_METHODS, _REFERENCES = "methods/methods.tex", "methods/references.bib"
_WHOLE = "leaderboard"


def document(blocks: Iterable[str]) -> str:
    return "\n\n".join([MARK, *blocks]) + "\n"


def paper_blocks(paper: Paper) -> list[str]:
    return [
        f"## Reported in the {escape(paper.name)} paper",
        f"**Reported, not measured here, and on other data.** {escape(paper.note)} Source: {escape(paper.citation)}.",
        *map(markdown, paper.tables()),
    ]


def _figure_blocks(figures: Sequence[Figure]) -> list[str]:
    blocks = []
    for figure in figures:
        caption = escape(figure.chart.caption)
        cells = [f"![{caption}]({figure.png})", f"{caption} [PDF]({figure.pdf})"]
        # A Markdown image has no size of its own. Beside its caption, a narrow figure gets half the page.
        blocks += cells if figure.width == PAGE else [markdown_grid(["", ""], [cells])]
    return blocks


def _by_name(tables: Iterable[Table]) -> dict[str, Table]:
    """The tables by the names of their files, which are numbered where titles would give the same."""
    named: dict[str, Table] = {}
    for table in tables:
        name = stem = slug(table.name or "-".join(table.title.lower().replace(",", "").replace(":", "").split()))
        number = 1
        while name in named or name == _WHOLE:
            number += 1
            name = f"{stem}-{number}"
        named[name] = table
    return named


@dataclass
class Page:
    suite: Suite
    papers: Sequence[Paper]
    results: Sequence[Result]
    failures: Sequence[Failure]
    metric: Metric
    """The one that ranks."""
    extras: Sequence[Metric] = ()

    @property
    def task(self) -> Task:
        return self.results[0].task

    @cached_property
    def rows(self) -> list[Row]:
        return make_rows(self.results)

    @cached_property
    def standings(self) -> Standings:
        return rank(self.rows, self.metric, self.extras)

    @cached_property
    def figures(self) -> list[Figure]:
        return figures_for(self.standings)

    @property
    def conclusion(self) -> str:
        return ranking.conclusion(self.standings)

    @cached_property
    def cautions(self) -> list[str]:
        return [*cautions.cautions(self.rows, self.results), *evaluations.large_losses(self.rows)]

    @property
    def remarks(self) -> list[str]:
        """What follows the conclusion: what the data still allow the leader, and the control."""
        best, *others = self.standings.rows
        outlook = Comparison(best, others[0], self.metric).outlook if others else None
        return [remark for remark in (outlook, cautions.border_control(self.rows)) if remark]

    @property
    def _data_title(self) -> str:
        data = self.results[0].dataset
        name = data.title or data.name
        return f"{name} (synthetic)" if data.synthetic and "synthetic" not in name.lower() else name

    @property
    def title(self) -> str:
        return f"{self._data_title}: {self.suite.title or self.suite.name}"

    @cached_property
    def _top_tables(self) -> list[Table]:
        return [table for table in (ranking.ranking(self.standings), ranking.differences(self.standings)) if table.rows]

    @cached_property
    def _measured_tables(self) -> list[Table]:
        standings, of_suite = self.standings, self.suite.tables(self.rows)
        tables = [
            *of_suite,
            *scores.by_class(standings),
            *condition_tables(standings.rows),
            *ranking.ablation_steps(standings),
            scores.spread_over_runs(standings),
            scores.further_scores(standings, [*self._top_tables, *of_suite]),
            *evaluations.other_test_sets(standings),
            evaluations.runtime_table(standings),
            *details.timing_tables(standings.rows),
        ]
        return [table for table in tables if table.rows]

    @cached_property
    def _methods(self) -> Methods:
        return Methods(self.standings, self.papers)

    def _head(self, figures: Sequence[Figure]) -> list[str]:
        description, (top, *paired) = self.results[0].dataset.description, self._top_tables
        blocks = [f"# {escape(self.title)}"]
        blocks += [f"The data: {escape(description)}"] if description else []
        blocks += [f"> **Note:** {escape(caution)}" for caution in self.cautions]
        blocks += [f"**{escape(self.conclusion)}**", *map(escape, self.remarks), markdown(top, 2)]
        blocks += [*map(markdown, paired), *_figure_blocks(figures)]
        return blocks + ([markdown(details.missing(self.failures), 2)] if self.failures else [])

    def _measured(self) -> list[str]:
        blocks, notes = ["## Measured on synthetic data" if self.results[0].dataset.synthetic else "## Measured"], set()
        for table in self._measured_tables:
            blocks.append(markdown(replace(table, note="") if table.note in notes else table))
            notes.add(table.note)
        blocks.append(
            "Each table is also [a LaTeX file and a CSV file](tables), and all are in "
            "[one document](tables/leaderboard.tex)."
        )
        return blocks

    def _foot(self) -> list[str]:
        ranked, hardware = self.standings.rows, details.hardware_table(self.standings.rows)
        blocks = ["## How this was made", "### Protocol and methods", self._methods.markdown()]
        blocks.append(f"This paragraph is also in [LaTeX]({_METHODS}), with [its references]({_REFERENCES}).")
        blocks += [markdown(details.recipe_table(ranked)), markdown(details.credit_table(self.results[0]))]
        blocks += [markdown(hardware)] if hardware.rows else []
        blocks += ["### BibTeX", code_block(bibliography(self._methods.references)), "### Reproduce"]
        blocks += [code_block("\n".join(map(plain, lines)))] if (lines := details.commands(self.standings)) else []
        return [*blocks, "`teabench leaderboard . --check` in this folder recomputes every score from `results/`."]

    def _readme(self, figures: Sequence[Figure], photos: bool) -> str:
        leading = [figure for figure in figures if figure.name == "differences"]
        blocks = [*self._head(leading), *self._measured()]
        if figures or photos:
            blocks += ["## Figures", *_figure_blocks([figure for figure in figures if figure not in leading])]
        if photos:
            blocks.append("Pictures of what each model saw are on [a page of their own](photos.md).")
        for paper in self.papers:
            if paper.datasets is None or self.results[0].dataset.name in paper.datasets:
                blocks += paper_blocks(paper)
        return document([*blocks, *self._foot()])

    def _label(self, kind: str, name: str) -> str:
        """Unique within a paper that inputs the leaderboards of several datasets."""
        return ":".join([kind, slug(self.suite.name), slug(self.results[0].dataset.name), name])

    def _table_files(self) -> dict[str, str]:
        texts, floats = {}, []
        prefix = "synthetic-" if self.results[0].dataset.synthetic else ""
        for name, table in _by_name([*self._top_tables, *self._measured_tables]).items():
            caption = f"{table.caption or table.title}. Data: {self._data_title}."
            floats.append(latex.table(table, caption, self._label("tab", name)))
            texts[f"tables/{prefix}{name}.tex"] = floats[-1]
            texts[f"tables/{prefix}{name}.csv"] = csv_text([table.columns, *table.rows])
        return texts | {f"tables/{_WHOLE}.tex": latex.document(self.title, floats)}

    def files(self, figures: bool, photos: bool) -> dict[str, str]:
        """The text of every generated file, by its path in the leaderboard's folder."""
        shown = self.figures if figures else []
        texts = {"README.md": self._readme(shown, photos)} | self._table_files()
        for figure in shown:
            caption, label = f"{figure.chart.caption} Data: {self._data_title}.", self._label("fig", figure.name)
            texts[f"figures/{figure.name}.tex"] = latex.figure(
                f"{figure.name}.pdf", caption, label, figure.width == PAGE
            )
        return texts | {_METHODS: self._methods.latex(), _REFERENCES: bibliography(self._methods.references)}
