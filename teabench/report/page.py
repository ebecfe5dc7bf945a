"""Assembling a leaderboard's page and its tables from results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from teabench.display import formats
from teabench.display.formats import escape, markdown
from teabench.display.spreadsheet import csv_text
from teabench.files import slug
from teabench.report import details, ranking
from teabench.report.figures import Figure, figures_for
from teabench.report.standings import Standing, make_rows, rank
from teabench.results.result import Failure, Result
from teabench.results.row import Row
from teabench.suites.suite import Paper, Suite

MARK = "<!-- Written by teabench from the result files. Edits will be lost. -->"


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

    @cached_property
    def rows(self) -> list[Row]:
        return make_rows(self.results)

    @cached_property
    def standings(self) -> list[Standing]:
        return rank(self.rows)

    @cached_property
    def figures(self) -> list[Figure]:
        return figures_for(self.standings)

    @property
    def conclusion(self) -> str:
        return ranking.conclusion(self.standings)

    @property
    def title(self) -> str:
        data = self.results[0].dataset
        name = data.title or data.name
        unsaid = data.synthetic and "synthetic" not in name.lower()
        return f"{self.suite.title or self.suite.name}: {name}{' (synthetic)' * unsaid}"

    def files(self, figures: bool, photos: bool) -> dict[str, str]:
        """The text of every generated file, by its path in the leaderboard's folder."""
        missing = [markdown(details.missing(self.failures), 2)] if self.failures else []
        first, ranked = self.results[0], [standing.row for standing in self.standings]
        top, steps = ranking.ranking(self.standings), ranking.ablation_steps(self.standings)
        measured = [
            *self.suite.tables(self.rows),
            *([steps] if steps else []),
            *details.timing_tables(ranked),
        ]

        blocks = [f"# {escape(self.title)}"]
        blocks += [f"The data: {escape(first.dataset.description)}"] if first.dataset.description else []
        blocks += [f"> **Note:** {escape(caution)}" for caution in details.cautions(first.dataset)]
        blocks += [f"**{escape(self.conclusion)}**", markdown(top, 2), *missing]
        blocks += [f"## Measured{' on synthetic data' * first.dataset.synthetic}", *map(markdown, measured)]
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
        blocks.append("    " + formats.plain(details.command(ranked)))
        blocks.append("`teabench leaderboard . --check` in this folder recomputes every score from `results/`.")

        tables = [table for table in [top, *measured] if table.rows]
        texts = {"README.md": document(blocks), "tables/leaderboard.tex": formats.latex(self.title, tables)}
        for table in tables:
            name = slug("-".join(table.title.lower().replace(",", "").replace(":", "").split()))
            path = f"tables/{'synthetic-' * first.dataset.synthetic}{name}.csv"
            texts[path] = csv_text([table.columns, *table.rows])
        return texts
