"""The index page over several leaderboards, with what they make of the papers' claims."""

from collections.abc import Mapping
from urllib.parse import quote

from teabench.display.formats import escape, markdown, markdown_grid
from teabench.display.table import Cell, Table
from teabench.metrics.uncertainty import change
from teabench.report.page import Page, document, paper_blocks
from teabench.report.ranking import change_cells, direction, score_name
from teabench.report.standings import Standing
from teabench.suites.suite import Claim

_TIMING_ERROR = 0.05
"""How far two timings of one model may differ."""


def _judge(claim: Claim, model: Standing, other: Standing) -> tuple[list[Cell], int] | None:
    if claim.measure == "score":
        step = change(other.estimate, model.estimate)
        difference, bounds = change_cells(step)
        return [f"{difference} points", bounds], direction(step)
    ours, theirs = model.row.timing, other.row.timing
    if not (ours and theirs):
        return None
    gain = 1 - ours.median_ms / theirs.median_ms
    error = max(_TIMING_ERROR, ours.spread + theirs.spread)
    return [f"{-100 * gain:+.0f}% latency on {ours.column}", None], (gain > error) - (gain < -error)


def _claims(page: Page) -> Table:
    by_name, rows = {standing.row.name: standing for standing in page.standings}, []
    for claim in (claim for paper in page.papers for claim in paper.claims):
        model, other = by_name.get(claim.model), by_name.get(claim.over)
        if model and other and (judged := _judge(claim, model, other)):
            verdict = ("cannot tell", "supported", "contradicted")[judged[1]]
            rows.append([claim.text, model.row.title, other.row.title, *judged[0], verdict])
    note = (
        f"Measured. Points are of {score_name(page.standings)}; each interval stands alone, without correction. "
        "A verdict holds for this data and protocol, not for the paper's own."
    )
    columns = ["Claim", "Model", "Against", "Difference", "95% interval", "Verdict"]
    return Table(page.title, columns, rows, note)


def index_page(pages: Mapping[str, Page]) -> str:
    """`pages` is keyed by each leaderboard's folder, relative to the index."""
    rows = [
        [
            f"[{escape(page.title)}]({quote(folder)}/README.md)",
            "synthetic" if page.results[0].dataset.synthetic else "real photos",
            str(len(page.rows)),
            escape(page.conclusion),
        ]
        for folder, page in sorted(pages.items(), key=lambda item: item[1].results[0].dataset.synthetic)
    ]
    blocks = ["# Leaderboards", markdown_grid(["Leaderboard", "Data", "Models", "Conclusion"], rows)]
    real = [page for page in pages.values() if not page.results[0].dataset.synthetic]
    blocks += [
        f"**{escape(d.title or d.name)}:** {escape(d.description)}"
        for p in real
        if (d := p.results[0].dataset).description
    ]
    if claims := [table for table in map(_claims, real) if table.rows]:
        blocks += ["## The papers' claims on these data", *map(markdown, claims)]
    papers = {paper.name: paper for page in pages.values() for paper in page.papers}
    return document(blocks + [block for paper in papers.values() for block in paper_blocks(paper)])
