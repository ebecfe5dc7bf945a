"""The index page over several leaderboards, with what they make of the papers' claims."""

from collections.abc import Mapping
from urllib.parse import quote

from teabench.display.formats import escape, markdown, markdown_grid
from teabench.display.table import Cell, Table
from teabench.report.cautions import of_single_runs
from teabench.report.page import Page, document, paper_blocks
from teabench.report.verdicts import Comparison
from teabench.results.row import Row
from teabench.suites.suite import Claim

_TIMING_ERROR = 0.05
"""How far two timings of one model may differ."""


def _on_score(claim: Claim, model: Row, other: Row) -> list[Cell]:
    task = model.first.task
    step = Comparison(model, other, task.headline if claim.measure == "score" else task.metric(claim.measure))
    (difference, bounds), reported = step.cells, None
    if claim.gain is not None and step.change.interval:
        low, high = step.change.interval
        reported = f"{step.signed(claim.gain, 2)}: {'allowed' if low <= claim.gain <= high else 'excluded'}"
    return [
        f"{difference} {step.metric.label}",
        bounds,
        step.verdict("supported", "contradicted"),
        reported,
        step.remedy,
    ]


def _on_latency(model: Row, other: Row) -> list[Cell]:
    ours, theirs = model.timing, other.timing
    if not (ours and theirs and ours.is_like(theirs)):
        return [None, None, "cannot tell", None, "timing them together, in the same form"]
    gain = 1 - ours.median_ms / theirs.median_ms
    verdict = "supported" if gain > 0 else "contradicted"
    if abs(gain) <= max(_TIMING_ERROR, ours.spread + theirs.spread):
        verdict = "cannot tell"
    return [f"{-100 * gain:+.0f}% latency on {ours.column}", None, verdict, None, None]


def _claims(page: Page) -> Table:
    by_name, rows = {row.name: row for row in page.rows}, []
    for claim in (claim for paper in page.papers for claim in paper.claims):
        if (model := by_name.get(claim.model)) and (other := by_name.get(claim.over)):
            judged = _on_latency(model, other) if claim.measure == "latency" else _on_score(claim, model, other)
            rows.append([claim.text, model.title, other.title, *judged])
    note = (
        "Measured, in points, except the paper's reported gain, which the interval allows or excludes. Each interval "
        "stands alone, without correction. A verdict holds for this data and protocol, not for the paper's own."
    )
    columns = ["Claim", "Model", "Against", "Difference", "95% interval", "Verdict", "Reported gain", "To settle it"]
    return Table(page.title, columns, rows, " ".join([*page.cautions, *of_single_runs(page.rows), note]))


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
