"""What an author takes from a leaderboard: LaTeX tables, figures, the methods paragraph and the other evaluations.

The results are invented here, so nothing is trained.
"""

import re
import shutil
import subprocess
from itertools import combinations

import matplotlib.style
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image
from sklearn.metrics import accuracy_score

import teabench
from helpers import ROOT, rendered, snapshot, table, write
from teabench import Table, TeabenchError
from teabench.display import latex
from teabench.extensions.registry import Registry
from teabench.report import plots
from teabench.report.board import load_page
from teabench.report.references import reference
from teabench.results.result import Evaluation, OtherData, Result
from teabench.results.store import Store
from teabench.results.timing import Timing
from teabench.tasks.classification.outcomes import ClassificationOutcomes
from teabench.tasks.detection.outcomes import DetectionOutcomes
from teabench.tasks.registry import TASKS

NASTY = "=a|b <i>_c_</i> & *d* $e$ [g](h) \\ %# {~^"
IMAGES = 60
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def guesses(skill, seed, classes=("a", "b", "c"), start=0):
    """A classifier's outcomes that are right with probability `skill`, and else wrong."""
    rng, truth = np.random.default_rng(seed), np.arange(IMAGES) % len(classes)
    predicted = np.where(rng.random(IMAGES) < skill, truth, (truth + 1) % len(classes))
    numbers = range(start, start + IMAGES)
    return ClassificationOutcomes(classes=classes, groups=numbers, truth=truth.tolist(), predicted=predicted.tolist())


def timing(median_ms, runtime="torch"):
    facts = {"hardware": "A chip", "weights_seed": 0, "sitting": "s", "brief": False, "spread": 0, "noisy": False}
    facts |= {"images_per_second": 1, "batch_size": 1, "peak_memory_mb": 1, "precision": "fp32", "agreement": 1}
    return Timing(runtime=runtime, median_ms=median_ms, p90_ms=median_ms, folded=False, cuda_graph=False, **facts)


def invented(model, outcomes, seed=0, fold=None, folds=None, **fields):
    epochs = [{"loss": 1 / n, "val_score": n / 4, "val_recall": n / 5} for n in (1, 2, 3)]
    training = {"curve": epochs, "best_epoch": 3, "tuning": {"stated": 0.01, "learning_rate": 0.01}, "seconds": 1}
    training |= {"precision": "fp32", "layout": "", "cuda_graph": False, "threads": 1, "hardware": "A chip"}
    dataset = {"name": "garden", "fingerprint": "f", "split_fingerprint": "f", "own_split": False, "arguments": []}
    dataset |= {"images": {"train": 70, "val": 20, "test": len(outcomes.groups)}, "leaked": 0, "unreadable": 0}
    facts = {
        "schema_version": 2,
        "suite": {"classification": "cultivar", "detection": "bud"}[outcomes.task],
        "key": "0" * 16,
        "parameters": 10**6,
        "gflops": 1,
        "metrics": TASKS[outcomes.task].scores(outcomes),
        "about": {"title": model, "plugin": "mine", "code": "c", "training_version": 2} | fields.pop("about", {}),
        "dataset": dataset | fields.pop("dataset", {}),
        "protocol": {"split": (7, 2, 6), "image_size": 64, "epochs": 3, "folds": folds, "seeds": 1},
        "recipe": {"learning_rate": 0.01},
        "max_detections": 300,
        "training": training | {"versions": {"teabench": "9.9", "torch": "2.9"}},
    }
    return Result(model=model, seed=seed, fold=fold, outcomes=outcomes, **facts | fields)


def evaluation(outcomes, **fields):
    return Evaluation(outcomes=outcomes, metrics=TASKS[outcomes.task].scores(outcomes), **fields)


def board_of(folder, results, figures=False, **options):
    for result in results:
        Store(folder).save(result)
    teabench.leaderboard(folder, figures=figures, **options)
    return folder


def records(folder, title):
    header, *rows = table(rendered(folder), title)
    return [dict(zip(header, row, strict=True)) for row in rows]


def accuracy(outcomes):
    return 100 * accuracy_score(outcomes.truth, outcomes.predicted)


def bold_in(path):
    return re.findall(r"\\textbf\{(.*?)\}", path.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Long and special names, more lines than a page has, more columns than fit, and every evaluation."""
    classes = (NASTY, *(f"A rather long class name {number}" for number in range(14)))
    other = OtherData(name=NASTY, fingerprint="o", synthetic=False, leaked=2, unknown_classes=(NASTY,))
    results = []
    for number, title in enumerate([NASTY, "timm/convnext_tiny.in12k_ft_in1k_with_a_very_long_tag", "C", "D"]):
        outcomes = guesses(0.9 - number / 10, number, classes)
        outcomes = outcomes.model_copy(update={"slices": {"plot": tuple(f"Plot {n % 30}" for n in range(IMAGES))}})
        evaluations = [
            evaluation(guesses(0.5, number, classes), data=other),
            evaluation(guesses(0.4, number, classes), runtime="onnx-int8", file_bytes=10**6),
        ]
        fields = {"about": {"title": title, "citation": NASTY}, "dataset": {"title": NASTY}, "evaluations": evaluations}
        results.append(invented(f"m{number}", outcomes, timings=[timing(1 + number)], **fields))
    return board_of(tmp_path_factory.mktemp("awkward"), results, figures=True)


ARTICLE = r"""\documentclass[twocolumn]{article}
\usepackage{booktabs,graphicx}
\let\scaled\resizebox
\renewcommand{\resizebox}[3]{\sbox0{#3}\typeout{Table of \the\wd0, in \the\linewidth}\scaled{#1}{#2}{#3}}
\begin{document}
BODY
\bibliographystyle{plain}\bibliography{all}
\end{document}
"""


@needs_latex
def test_a_two_column_article_inputs_every_table_and_figure_of_both_demos(awkward, tmp_path):
    shutil.copytree(awkward, tmp_path / "awkward")
    for demo in ROOT.glob("leaderboards/*/demo-*"):
        teabench.leaderboard(shutil.copytree(demo, tmp_path / demo.name, ignore=shutil.ignore_patterns("models")))
    inputs = [path.relative_to(tmp_path) for path in sorted(tmp_path.glob("*/*/*.tex")) if path.stem != "leaderboard"]
    floats = [path for path in inputs if path.parent.name != "methods"]
    assert {path.parts[0] for path in floats} == {"awkward", "demo-bud", "demo-cultivar"}
    assert all((tmp_path / csv).with_suffix(".tex").exists() for csv in tmp_path.glob("*/tables/*.csv"))
    entries = {entry.strip() for bib in tmp_path.glob("*/*/*.bib") for entry in bib.read_text("utf-8").split("\n\n")}
    write(tmp_path / "all.bib", "\n".join(entries))
    write(tmp_path / "a.tex", ARTICLE.replace("BODY", "\n".join(rf"\input{{{path.as_posix()}}}" for path in inputs)))
    draft = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a"]
    for command in (draft, ["bibtex", "a"], draft):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]
    assert not re.findall("Overfull.*|.*Float too large.*|.*multiply.defined.*", done.stdout)
    aux = (tmp_path / "a.aux").read_text(encoding="utf-8")
    assert aux.count(r"\newlabel") == len(floats)
    assert set(re.findall(r"\\citation\{(.*)\}", aux)) == set(re.findall(r"\\bibcite\{(.*?)\}", aux))
    sizes = [8 * float(room) / float(wide) for wide, room in re.findall(r"Table of (.*)pt, in (.*)pt", done.stdout)]
    assert len(sizes) > 20
    assert min(sizes) >= 7


@pytest.mark.parametrize(("rows", "columns"), [(3, 2), (100, 3), (4, 50), (60, 40)])
def test_a_table_that_is_cut_up_keeps_every_cell_once_and_beside_its_rows_name(rows, columns):
    cells = [[f"row{row}", *(f"{row}.{column:03}" for column in range(columns))] for row in range(rows)]
    text = latex.table(Table("T", ["Name", *map(str, range(columns))], cells), "T", "tab:t")
    lines = [line.removesuffix(r" \\").split(" & ") for line in text.splitlines() if line.startswith("row")]
    assert sorted((line[0], cell) for line in lines for cell in line[1:]) == sorted(
        (line[0], cell) for line in cells for cell in line[1:]
    )
    assert text.count(r"\label") == 1
    assert (r"\begin{table}" in text) == (columns < 4)


def test_a_long_table_is_cut_between_models():
    rows = [["" if line else f"model{model}", "1.0"] for model in range(5) for line in range(15)]
    text = latex.table(Table("T", ["Model", "x"], rows), "T", "tab:t")
    assert re.findall(r"\\midrule\n(\w*)", text) == ["model0", "model2", "model4"]


@pytest.mark.parametrize(
    ("cells", "best", "bold"),
    [
        (["9.5", "10.0", None], max, ["10.0"]),
        (["1,000", "999", "999"], min, ["999", "999"]),
        (["-1.0", "-2.0"], min, ["$-$2.0"]),
        (["8.0 ± 9.0", "9.0 ± 1.0"], max, [r"9.0 $\pm$ 1.0"]),
        (["1.0 (apart)", "2.0", "3.0"], min, []),
        (["1.0", "1.0"], max, []),
    ],
)
def test_the_best_value_is_bold(cells, best, bold):
    text = latex.table(Table("T", ["x", "y"], [[cell, cell] for cell in cells], best={"x": best}), "T", "tab:t")
    assert re.findall(r"\\textbf\{(.*?)\}", text) == bold


def test_bold_follows_each_metrics_direction(tmp_path):
    def found(hits):  # one of each image's two objects, or both
        lists = {"labels": [0] * 4 * hits, "scores": [0.9] * 4 * hits, "matched": [1023] * 4 * hits}
        return DetectionOutcomes(
            classes=("pear",), groups=range(4), objects=[[2]] * 4, detections=[hits] * 4, threshold=0.5, **lists
        )

    results = [invented("half", found(1), timings=[timing(1)]), invented("all", found(2), timings=[timing(2)])]
    board = board_of(tmp_path, results)
    assert bold_in(board / "tables/ranking.tex") == ["100.00", "100.00", "1.0"]
    assert bold_in(board / "tables/further-scores.tex") == ["0.000"]
    assert table(rendered(board), "Further scores")[0] == ["Model", "Counting error"]  # the others stand above
    assert "bud" not in rendered(board).text_content().partition("Reproduce")[0].lower()


def test_chinese_text_is_kept_and_says_what_it_needs(tmp_path):
    board = board_of(tmp_path, [invented("m", guesses(0.9, 0, ("赣石", "长林")), dataset={"name": "油茶"})])
    for path in (board / "tables/table-2-comparison.tex", board / "methods/methods.tex"):
        assert {"赣石", "ctex"} <= set(re.findall(r"赣石|ctex", path.read_text(encoding="utf-8")))
    assert re.search(r"\\label\{[a-z0-9:-]+\}", (board / "tables/ranking.tex").read_text(encoding="utf-8"))
    assert "\n\\usepackage{ctex}" in (board / "tables/leaderboard.tex").read_text(encoding="utf-8")


def test_figures_are_small_pdfs_and_300_dpi_pngs_that_are_drawn_again_to_the_byte(awkward, tmp_path):
    board, before = shutil.copytree(awkward, tmp_path / "board"), snapshot(awkward / "figures")
    for png in board.glob("figures/*.png"):
        assert Image.open(png).info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert b"/Type3" not in before[f"{png.stem}.pdf"]
    assert max(map(len, before.values())) < 200_000
    (board / "figures/differences.pdf").write_bytes(before["differences.pdf"][:-20])
    with pytest.raises(TeabenchError, match=r"differences\.pdf"):
        teabench.leaderboard(board, check=True)
    teabench.leaderboard(board)
    assert snapshot(board / "figures") == before


def figures_of(board):
    store = Store(board)
    return {figure.name: figure for figure in load_page(store, Registry(), store.results()).figures}


def canvas_of(figure):
    with matplotlib.style.context(plots._STYLE):
        canvas = plots.PLOTS[figure.chart.name](figure.width, **figure.chart.data)
        FigureCanvasAgg(canvas).draw()
    return canvas


def test_every_confusion_matrix_has_all_its_column_labels(tmp_path, awkward):
    board = board_of(tmp_path, [invented(f"m{number}", guesses(0.8, number)) for number in range(5)])
    panels = canvas_of(figures_of(board)["confusion"]).axes
    assert [[label.get_text() for label in axes.get_xticklabels()] for axes in panels] == [["a", "b", "c"]] * 5
    sheets = [figure for name, figure in figures_of(awkward).items() if name.startswith("confusion")]
    assert len(sheets) > 1
    assert sum(len(sheet.chart.data["matrices"]) for sheet in sheets) == 4


def test_the_trade_off_names_each_model_once_and_apart_however_they_crowd(tmp_path):
    latencies = [13.0, 13.6, 13.8, 13.9, 13.9, 9.9, 115]
    results = [invented(f"m{n}", guesses(0.8 - (n > 4) / 3, 0), timings=[timing(ms)]) for n, ms in enumerate(latencies)]
    whole, enlarged = canvas_of(figures_of(board_of(tmp_path, results))["tradeoff"]).axes
    assert whole.get_xscale() == "log"
    assert [[text.get_text() for text in axes.texts] for axes in (enlarged, whole)] == [
        ["m0", "m1", "m2", "m3", "m4"],
        ["m5", "m6"],
    ]
    boxes = [Text.get_window_extent(text) for text in [*whole.texts, *enlarged.texts]]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_runs_give_a_deviation_paired_differences_and_curves_of_the_checkpoints_score(tmp_path):
    runs = {name: [guesses(skill, seed) for seed in range(3)] for name, skill in {"good": 0.9, "poor": 0.5}.items()}
    board = board_of(tmp_path, [invented(name, o, seed) for name in runs for seed, o in enumerate(runs[name])])
    scores = {name: [accuracy(outcomes) for outcomes in runs[name]] for name in runs}
    assert {row["Model"]: row["OA (%)"] for row in records(board, "Mean and standard deviation")} == {
        name: f"{np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}" for name, values in scores.items()
    }
    figures = figures_of(board)
    ((title, (value, low, high), is_clear),) = figures["differences"].chart.data["lines"]
    assert (title, is_clear) == ("poor", True)
    assert value == pytest.approx(np.mean(scores["poor"]) - np.mean(scores["good"]), abs=1e-3)
    assert records(board, "Each model against")[0]["95% interval"] == f"{low:+.1f} to {high:+.1f}"
    assert figures["curves"].chart.data["panels"]["Validation OA"][0] == ("good", [0.25, 0.5, 0.75])


def test_each_class_has_its_ap(tmp_path):
    lists = {"labels": [0, 1, 1] * 2, "scores": [0.9, 0.8, 0.7] * 2, "matched": [1, 0, 1023] * 2}
    outcomes = DetectionOutcomes(
        classes=("bud", "leaf"), groups=(0, 1), objects=[[1, 1]] * 2, detections=[3, 3], threshold=0.5, **lists
    )
    page = rendered(board_of(tmp_path, [invented("m", outcomes)]))
    # Buds are found at one IoU of ten. Leaves are all found, behind as many false alarms.
    assert table(page, "AP50 by class") == [["Model", "bud", "leaf"], ["m", "100.00", "50.00"]]
    assert table(page, "AP50-95 by class")[1] == ["m", "10.00", "50.00"]


def test_another_test_set_gives_each_models_score_interval_and_drop(tmp_path):
    data = OtherData(name="hill", fingerprint="h", synthetic=False, leaked=4, unknown_classes=("d", "e"))
    own, there = (
        [guesses(skill, fold, start=IMAGES * fold * (skill > 0.7)) for fold in range(3)] for skill in (0.9, 0.6)
    )
    results = [invented("m", own[n], n, n, 3, evaluations=[evaluation(there[n], data=data)]) for n in range(3)]
    board = board_of(tmp_path, [*results, *(invented("unevaluated", own[n], n, n, 3) for n in range(3))])
    (row,) = records(board, "Tested on hill")
    before, after = (np.mean([accuracy(outcomes) for outcomes in runs]) for runs in (own, there))
    assert [row[name] for name in ("Runs", "OA (%)", "Drop")] == ["3", f"{after:.2f}", f"{before - after:.2f}"]
    low, high = map(float, row["95% interval"].split(" to "))
    assert low < after < high
    assert re.search(r"on 60 images of hill.*4 photos.*: 2 \(d, e\)", rendered(board).text_content())


def test_runtimes_are_compared_on_the_runs_that_have_them_and_a_large_loss_heads_the_page(tmp_path):
    own = [guesses(0.9, fold, start=IMAGES * fold) for fold in range(3)]
    shrunk = guesses(0.4, 1, start=IMAGES)
    evaluations = [[evaluation(outcomes, runtime="onnx", file_bytes=8 * 10**6)] for outcomes in own]
    evaluations[1].append(evaluation(shrunk, runtime="onnx-int8", file_bytes=2 * 10**6))
    timings = [timing(9), timing(5, "onnx"), timing(3, "onnx-int8")]
    results = [invented("m", own[n], n, n, 3, evaluations=evaluations[n], timings=timings) for n in range(3)]
    board = board_of(tmp_path, results)
    full, int8 = records(board, "Exported models")
    shown = ("Runs", "Change", "Verdict", "File (MB)", "Latency (ms)")
    loss = accuracy(own[1]) - accuracy(shrunk)
    assert [full[name] for name in shown] == ["3", "+0.00", "cannot tell", "8.00", "5.0"]
    assert [int8[name] for name in shown] == ["1", f"{-loss:.2f}", "LARGE LOSS", "2.00", "3.0"]
    assert int8["PyTorch OA (%)"] == f"{accuracy(own[1]):.2f}"
    (note,) = rendered(board).xpath("//blockquote")
    assert f"lost in ONNX Runtime INT8: m {loss:.1f}." in note.text_content()


def methods_of(board):
    return rendered(board).xpath("//h3[. = 'Protocol and methods']")[0].getnext().text_content()


ELSEWHERE = {"training": None, "recipe": None, "parameters": None, "gflops": None}


def test_the_methods_state_the_folds_the_search_and_who_was_trained_elsewhere(tmp_path):
    trials = [{"learning_rate": rate, "end": None} for rate in (0.01, 0.1)]
    tuning = {"stated": None, "learning_rate": 0.01, "trials": trials, "trial_image_size": 32}
    training = invented("m", guesses(1, 0)).training.model_dump() | {"tuning": tuning}
    kinds = {"set": {}, "tuned": {"training": training}, "theirs": ELSEWHERE}
    results = [invented(m, guesses(0.8, n, start=IMAGES * n), n, n, 3, **kinds[m]) for m in kinds for n in range(2)]
    text = methods_of(board_of(tmp_path, results))
    facts = ["150 images of 3 classes", "3 stratified folds", "Only 2 of the folds", "pooled over folds", "Holm"]
    facts += ["training of theirs was done outside", "0.01 for set, and searched for tuned", "2 short trainings at 32"]
    assert [fact for fact in [*facts, "fp32 on A chip", "teabench 9.9"] if fact not in text] == []


def test_the_methods_claim_no_training_or_comparison_that_did_not_happen(tmp_path):
    text = methods_of(board_of(tmp_path, [invented("theirs", guesses(0.8, 0), **ELSEWHERE)], figures=True))
    assert "7:2:6 split (seed 0) gave 70 training, 20 validation and 60 test images" in text
    assert "does not allow for luck" in text
    assert not re.findall("epoch|optimiser|fp32|compared|Holm|Latency|fold", text)


def test_references_hold_only_what_is_stated():
    papers = list(Registry().papers.values())
    for paper in papers:
        fields = reference(paper.citation, papers).fields
        assert all(fields[name] in paper.citation for name in fields.keys() - {"title", "author"})
        assert all(name in paper.citation for name in fields["author"].split(" and "))
    text = "Lācis and Wu, Plants 2019(4), 2023, doi:10.1234/a_b.7."
    assert reference(text, papers).fields == {"key": "lacis", "howpublished": text, "doi": "10.1234/a_b.7"}
    assert reference(text).key.startswith("lacis2023")
    assert reference(text).key != reference(f"{text} Second part.").key


def test_only_the_papers_own_datasets_get_its_words_and_its_reported_tables(tmp_path):
    spots = {"title": "Leaf spots", "description": "Sickness, not cultivar."}
    board_of(tmp_path / "mine", [invented("m", guesses(0.8, 0), dataset=spots)])
    board_of(tmp_path / "theirs", [invented("m", guesses(0.8, 0), dataset={"name": "demo-cultivar"})])
    teabench.leaderboard(tmp_path, figures=False)
    mine = rendered(tmp_path / "mine")
    assert mine.xpath("//h1")[0].text == "Leaf spots: image classification"
    written = mine.text_content().partition("Reproduce")[0].replace(spots["description"], "")
    assert not re.findall("(?i)cultivar|reported|Zhu", written)
    assert table(rendered(tmp_path / "theirs"), "Table 2")[0][:2] == ["Model", "Cultivars"]
    for folder in (tmp_path, tmp_path / "theirs"):
        assert table(rendered(folder), "Reported Table 1")[1][-2:] == ["91.59", "0.89"]


def test_tables_of_one_title_get_files_and_labels_of_their_own(tmp_path):
    source = """
import teabench

@teabench.hookimpl
def teabench_suites():
    tables = [teabench.Table(title, ["x"], [[title]]) for title in ("Ranking", "Leaderboard")]
    protocol = teabench.Protocol(split=(1, 1, 1), image_size=32, epochs=1)
    return [teabench.Suite("mine", "classification", protocol, lambda rows: tables)]
"""
    plugins = [write(tmp_path / "twins.py", source)]
    board = board_of(tmp_path / "board", [invented("m", guesses(0.8, 0), suite="mine")], plugins=plugins)
    assert {"ranking", "ranking-2", "leaderboard-2"} <= {path.stem for path in board.glob("tables/*.csv")}
    labels = re.findall(r"\\label\{.*", (board / "tables/leaderboard.tex").read_text(encoding="utf-8"))
    assert len(set(labels)) == len(labels) == len(list(board.glob("tables/*.csv")))


@pytest.mark.parametrize(
    ("other", "scale"), [([90.0, 40.0], "log"), ([9.0, 4.0], "linear"), ([90.0, 0.0], "linear"), ([None, 0.1], "log")]
)
def test_curves_of_very_different_sizes_get_a_logarithmic_axis(other, scale):
    canvas = plots.PLOTS["curves"](6.5, {"Loss": [("a", [1.5, 1.2]), ("b", other)]}, [[2], [2]])
    assert canvas.axes[0].get_yscale() == scale
    assert all(float(label.get_text()) > 0 for label in canvas.axes[0].get_yticklabels() if scale == "log")
