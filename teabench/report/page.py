"""Assembling a leaderboard's page and its tables from results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from teabench.display import formats
from teabench.display.formats import escape, markdown
from teabench.display.spreadsheet import csv_text
from teabench.files import slug
from teabench.metrics.metric import Metric
from teabench.report import cautions, details, ranking
from teabench.report.figures import Figure, figures_for
from teabench.report.standings import Standings, make_rows, rank
from teabench.report.verdicts import Comparison
from teabench.results.result import Failure, Result
from teabench.results.row import Row
from teabench.results.store import MARK
from teabench.suites.conditions import condition_tables
from teabench.suites.suite import Paper, Suite
from teabench.tasks.task import Task


def document(blocks: Iterable[str]) -> str:
    return "\n\n".join([MARK, *blocks]) + "\n"


def paper_blocks(paper: Paper) -> list[str]:
    return [
        f"## Reported in the {escape(paper.name)} paper",
        f"**Reported, not measured here, and on other data.** {escape(paper.note)} Source: {escape(paper.citation)}.",
        *map(markdown, paper.tables()),
    ]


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
        return cautions.cautions(self.rows, self.results)

    @property
    def remarks(self) -> list[str]:
        """What follows the conclusion: what the data still allow the leader, and the control."""
        best, *others = self.standings.rows
        outlook = Comparison(best, others[0], self.metric).outlook if others else None
        return [remark for remark in (outlook, cautions.border_control(self.rows)) if remark]

    @property
    def title(self) -> str:
        data = self.results[0].dataset
        name = data.title or data.name
        unsaid = data.synthetic and "synthetic" not in name.lower()
        return f"{self.suite.title or self.suite.name}: {name}" + (" (synthetic)" if unsaid else "")

    def files(self, figures: bool, photos: bool) -> dict[str, str]:
        """The text of every generated file, by its path in the leaderboard's folder."""
        missing = [markdown(details.missing(self.failures), 2)] if self.failures else []
        first, ranked = self.results[0], self.standings.rows
        top, paired = ranking.ranking(self.standings), ranking.differences(self.standings)
        candidates = [
            *self.suite.tables(self.rows),
            *condition_tables(self.rows),
            *ranking.ablation_steps(self.standings),
            ranking.further_scores(self.standings),
            *details.timing_tables(ranked),
        ]
        measured = [table for table in candidates if table.rows]

        blocks = [f"# {escape(self.title)}"]
        blocks += [f"The data: {escape(first.dataset.description)}"] if first.dataset.description else []
        blocks += [f"> **Note:** {escape(caution)}" for caution in self.cautions]
        blocks += [f"**{escape(self.conclusion)}**", *map(escape, self.remarks), markdown(top, 2)]
        blocks += [markdown(paired), *missing] if paired.rows else missing
        blocks += ["## Measured on synthetic data" if first.dataset.synthetic else "## Measured"]
        blocks += map(markdown, measured)
        blocks.append("These tables are also in [LaTeX](tables/leaderboard.tex) and [CSV](tables).")
        if figures or photos:
            blocks.append("## Figures")
        for figure in self.figures if figures else ():
            blocks += [f"![{escape(figure.caption)}]({figure.path})", escape(figure.caption)]
        if photos:
            blocks.append("Pictures of what each model saw are on [a page of their own](photos.md).")
        blocks += [block for paper in self.papers for block in paper_blocks(paper)]
        blocks += ["## How this was made", markdown(details.protocol_table(first))]
        blocks += [markdown(details.recipe_table(ranked)), markdown(details.credit_table(first))]
        blocks += [markdown(details.hardware_table(ranked)), "### Reproduce"]
        blocks.append("\n".join("    " + formats.plain(line) for line in details.commands(self.standings)))
        blocks.append("`teabench leaderboard . --check` in this folder recomputes every score from `results/`.")

        tables = [table for table in [top, paired, *measured] if table.rows]
        texts = {"README.md": document(blocks), "tables/leaderboard.tex": formats.latex(self.title, tables)}
        for table in tables:
            name = slug("-".join(table.title.lower().replace(",", "").replace(":", "").split()))
            path = f"tables/synthetic-{name}.csv" if first.dataset.synthetic else f"tables/{name}.csv"
            texts[path] = csv_text([table.columns, *table.rows])
        return texts
