"""Pages, tables and figures; merging, checking and publishing."""

import csv
import json
import re
import shutil
import subprocess
import sys

import jsonschema
import pytest
from PIL import Image

import teabench
from helpers import ROOT, TINY, cli, edit, rendered, snapshot, table, write
from teabench import TeabenchError
from teabench.extensions.registry import Registry
from teabench.protocol import TRAINING_VERSION
from teabench.report.ranking import conclusion
from teabench.report.standings import Standing, Standings
from teabench.results.result import Result
from teabench.results.row import Row
from teabench.results.store import read_result

NASTY = "=a|b <i>_c_</i> & *d* $e$ `f` [g](h) \\ %#"


@pytest.fixture(scope="module")
def published(classified, tmp_path_factory):
    return teabench.publish(classified, tmp_path_factory.mktemp("published")).parent


@pytest.fixture
def board(published, tmp_path):
    return shutil.copytree(published, tmp_path / "board")


def test_the_cultivar_page_has_the_papers_layout(classified):
    page = rendered(classified)
    columns = ["TP", "TN", "FP", "FN", "ACC (%)", "P (%)", "R (%)", "F1-score (%)", "OA (%)", "Kc"]
    assert [h.text for h in page.xpath("//h2")] == [
        "Ranking",
        "Measured",
        "Figures",
        "How this was made",
    ]
    assert table(page, "Table 1")[0] == ["Class", *columns[:4], "Acc (%)", *columns[5:]]
    assert table(page, "Table 2")[0] == table(page, "Table 3")[0] == ["Model", "Class", *columns]
    assert [row[:2] for row in table(page, "Table 3")[1:5]] == [
        ["tiny", "blue"],
        ["", "green"],
        ["", "red"],
        ["tiny-wide", "blue"],
    ]
    assert table(page, "What each step changes")[1][:3] == ["Width", "tiny", "tiny-wide"]
    for row in table(page, "Ranking")[1:]:
        scores = [read_result(path).metrics["oa"] for path in classified.glob(f"results/{row[1]}-seed*.json")]
        assert row[2] == f"{50 * sum(scores):.2f}"


@pytest.mark.parametrize(
    ("scores", "ranks", "expected"),
    [
        ((0.9, 0.5), (1, 2), "a scores highest (90.0% OA), and its lead over b is more than chance explains."),
        ((0.9, 0.8), (1, 1), "a scores highest (90.0% OA), but it cannot be told apart from b."),
        ((0.9, 0.9), (1, 1), "a and b score highest (90.0% OA)."),
        ((0.9, 0.9, 0.8), (1, 1, 1), "a and b score highest (90.0% OA), but they cannot be told apart from c."),
    ],
)
def test_the_conclusion_names_every_model_with_the_top_score(classified, scores, ranks, expected):
    result = read_result(classified / "results/tiny-seed0.json")
    standings = [
        Standing(Row([[result]], title, None), score, None, rank)
        for title, score, rank in zip("abc", scores, ranks, strict=False)
    ]
    assert conclusion(Standings(standings, result.task.headline)) == f"On these photos, {expected}"


def test_the_bud_page_slices_f1_and_shows_dashes_for_empty_slices(detected):
    page, result = rendered(detected), read_result(detected / "results/yolov5-lite-seed0.json")
    f1 = f"{100 * result.metrics['f1']:.2f}"
    assert table(page, "F1 by bud count") == [
        ["Model", "1-4", "5-10", "over 10", "Average"],
        ["YOLOv5-Lite", f1, "–", "–", f1],
    ]
    _, level, overhead, average = table(page, "F1 by shooting angle")[1]
    assert float(average) == pytest.approx((float(level) + float(overhead)) / 2, abs=0.011)
    assert table(page, "F1 by weather")[0][-1] == "Average"
    assert not re.search(r"\bnan\b", page.text_content(), re.I)


def test_the_recipes_say_what_the_last_quarter_of_the_epochs_gained(board):
    curves = {0: [0.1, 0.2, 0.3, 0.9, 0.4, 0.5, 0.6, 0.7], 1: [0.1, None, None, 0.5, None, None, 0.8, 0.76]}
    for seed, scores in curves.items():
        curve = [{"loss": 1, "val_score": score} for score in scores]
        edit(board / f"results/tiny-seed{seed}.json", lambda r, curve=curve: r["training"].update(curve=curve))
        edit(board / f"results/tiny-wide-seed{seed}.json", lambda r, curve=curve: r["training"].update(curve=curve[:4]))
    teabench.leaderboard(board, figures=False)
    heading, *rows = table(rendered(board), "Recipes")
    assert {row[0]: row[heading.index("Late gain")] for row in rows} == {"tiny": "+3.0", "tiny-wide": "–"}


def test_the_page_of_photos_credits_them(classified, board):
    teabench.publish(classified, board, photos=True)
    for path in board.glob("results/*.json"):
        edit(path, lambda r: r["dataset"].update(licence="CC BY 4.0", citation="Li and Wu"))
    teabench.leaderboard(board, figures=False)
    assert {"CC BY 4.0", "Li and Wu"} <= set(rendered(board, "photos.md").xpath("//td/text()"))


def test_every_picture_and_link_exists(classified, detected):
    for out in (classified, detected):
        for name in ("README.md", "photos.md"):
            sources = rendered(out, name).xpath("//img/@src")
            assert len(sources) >= 3
            assert all(
                Image.open(out / source).width > 100 and (out / source).stat().st_size < 150_000 for source in sources
            )
            assert all((out / link).exists() for link in rendered(out, name).xpath("//a/@href"))


def test_publishing_copies_no_photo_weight_or_prediction_unless_asked(classified, board):
    assert {name.partition("/")[0] for name in snapshot(board)} - {".lock"} == {
        "README.md",
        "results",
        "tables",
        "figures",
        "methods",
    }
    teabench.publish(classified, board, photos=True)
    assert {name.rpartition(".")[2] for name in snapshot(board / "models")} == {"jpg", "json", "generated"}
    assert all((board / source).exists() for source in rendered(board, "photos.md").xpath("//img/@src"))


def test_output_is_byte_stable_whatever_the_files_are_called(board, tmp_path):
    for number, path in enumerate(sorted(board.glob("results/*.json"), reverse=True)):
        write(tmp_path / f"again/results/{number}.json", path.read_text(encoding="utf-8"))
    teabench.leaderboard(tmp_path / "again")
    ours, theirs = (
        {n: b for n, b in snapshot(f).items() if not n.startswith("results")} for f in (board, tmp_path / "again")
    )
    assert ours == theirs


def test_check_needs_no_torch_and_writes_nothing(board):
    before = snapshot(board)
    script = (
        "import sys; sys.modules['torch'] = sys.modules['matplotlib'] = None; from teabench.cli import main; main()"
    )
    subprocess.run([sys.executable, "-c", script, "leaderboard", board, "--check", "--plugin", TINY], check=True)
    assert snapshot(board) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r["metrics"].update(oa=0.999), r"metrics\.oa is 0\.999"),
        (lambda r: r["metrics"]["classes"]["red"].update(tp=77), r"classes\.red\.tp"),
        (lambda r: r["metrics"].pop("kappa"), "edited"),
        (lambda r: r["extra_metrics"]["Errors"].update(value=-1), "Errors"),
        (lambda r: r["outcomes"]["truth"].pop(), "one value for each test image"),
        (lambda r: r["outcomes"]["predicted"].__setitem__(0, 9), "out of range"),
        (lambda r: r.update(gflops=float("nan")), "gflops"),
        (lambda r: r.update(key="../../x"), "key"),
        (lambda r: r.update(schema_version=3), "newer teabench"),
        (lambda r: r["protocol"].update(image_size=64), r"differ in: image_size \(32 against 64\)"),
        (lambda r: r["dataset"].update(split_fingerprint="f"), "differ in: data fingerprint"),
        (lambda r: r["recipe"].update(momentum=0.5), "differ in: momentum"),
        (lambda r: r["training"]["tuning"].update(stated=1), "differ in: learning_rate"),
        (lambda r: r["about"].update(code="other"), "differ in: code"),
        (lambda r: r["about"].update(training_version=1), "differ in: training version"),
    ],
)
def test_an_edited_or_foreign_result_is_refused(board, change, message):
    edit(board / "results/tiny-wide-seed1.json", change)
    for check in (True, False):
        with pytest.raises(TeabenchError, match=message):
            teabench.leaderboard(board, check=check, plugins=[TINY])


@pytest.mark.parametrize("name", ["README.md", "tables/ranking.csv", "tables/leaderboard.tex", "figures/confusion.png"])
def test_a_stale_file_fails_the_check_until_rendered_again(board, name):
    (board / name).write_bytes((board / name).read_bytes()[: 300 if name == "README.md" else 20])
    done = cli("leaderboard", board, "--check", "--plugin", TINY)
    assert (done.returncode, name in done.stderr) == (1, True)
    teabench.leaderboard(board)
    assert teabench.leaderboard(board, check=True, plugins=[TINY]) == board / "README.md"


def test_publishing_merges_timings_by_hardware_and_refuses_other_protocols(classified, detected, board, tmp_path):
    other = shutil.copytree(classified / "results", tmp_path / "other/results").parent
    edit(other / "results/tiny-seed0.json", lambda r: r["timings"][0].update(hardware="A phone", median_ms=987.6))
    teabench.publish(other, board)
    page = rendered(board)
    assert [row[:2] for row in table(page, "Timing on A phone")[1:]] == [["tiny", "987.60"]]
    assert not any("987.6" in cell for row in table(page, "Ranking") for cell in row)
    before = snapshot(board)
    with pytest.raises(TeabenchError, match="differ in: suite"):
        teabench.publish(detected, board)
    assert snapshot(board) == before


@pytest.fixture
def nasty(board):
    for path in board.glob("results/*.json"):
        write(path, path.read_text(encoding="utf-8").replace('"red"', json.dumps(NASTY)))
        edit(path, lambda r: r["about"].update(title=NASTY) if r["model"] == "tiny" else None)
        edit(path, lambda r: r["dataset"].update(title=NASTY, expected_fingerprint="other", leaked=3))
    teabench.leaderboard(board)
    return board


def test_users_text_stays_text(nasty):
    page = rendered(nasty)
    assert table(page, "Table 3")[1][0] == table(page, "Table 3")[3][1] == NASTY
    assert NASTY in page.xpath("//h1")[0].text
    assert not page.xpath("//i | //em")
    rows = list(csv.reader((nasty / "tables/table-3-ablation.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert rows[1][0] == "'" + NASTY
    assert "for leaking across the given split: 3 images" in page.xpath("//blockquote")[1].text_content()
    assert "differs from its spec's" in page.text_content()


def test_users_text_stays_text_in_the_terminal(tmp_path):
    labels = write(tmp_path / "t.csv", "file,label\n1.jpg,[red]a:smile:\n2.jpg,\x1b[2Jb")
    printed = cli("score", "--suite=cultivar", "--truth", labels, "--predictions", labels).stdout
    assert "[red]a:smile:" in printed
    assert "\x1b" not in printed


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(nasty, detected, tmp_path):
    for folder in (nasty, detected):
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", folder / "tables/leaderboard.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]


def test_chinese_names_without_a_font_say_which_to_install(board, monkeypatch, capsys):
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    for path in board.glob("results/*.json"):
        write(path, path.read_text(encoding="utf-8").replace('"red"', '"赣石"'))
    teabench.leaderboard(board)
    assert "Noto Sans CJK" in capsys.readouterr().err


def test_an_index_lists_the_leaderboards_below_it(classified, detected, tmp_path):
    teabench.publish(classified, tmp_path / "cultivar/a b")
    teabench.publish(detected, tmp_path / "bud/b")
    with pytest.raises(TeabenchError, match="stale"):
        teabench.leaderboard(tmp_path, check=True, plugins=[TINY])
    teabench.leaderboard(tmp_path)
    assert rendered(tmp_path).xpath("//a/@href") == ["bud/b/README.md", "cultivar/a%20b/README.md"]


def test_the_index_says_what_limits_its_verdicts(tmp_path):
    for name in ("yolov5s", "ghostnet-yolov5"):
        result = ROOT / f"leaderboards/bud/tea-shoots/results/{name}-fold0-seed0.json"
        write(tmp_path / "shoots/results" / result.name, result.read_text(encoding="utf-8"))
    teabench.leaderboard(tmp_path, figures=False)
    text = rendered(tmp_path).text_content()
    assert "Unfinished: the ranking uses 1 of the 3 folds" in text
    assert "not for luck in training" in text


def test_the_published_schema_is_current_and_describes_real_results(classified, detected):
    schema = json.loads((ROOT / "docs/result.schema.json").read_text())
    assert schema == Result.model_json_schema()
    for path in [*classified.glob("results/*.json"), *detected.glob("results/*.json")]:
        jsonschema.validate(json.loads(path.read_text(encoding="utf-8")), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(path.read_text(encoding="utf-8")) | {"seed": -1}, schema)


def test_the_repositorys_leaderboards_are_current():
    assert teabench.leaderboard(ROOT / "leaderboards", check=True).exists()
    assert sum(len(content) for content in snapshot(ROOT / "leaderboards").values()) < 25e6


def test_the_bundled_models_still_have_their_published_recipes():
    registry = Registry()
    results = [read_result(path) for path in ROOT.glob("leaderboards/*/*/results/*.json")]
    bundled = [result for result in results if result.model in registry.models]
    assert {result.about.training_version for result in results} == {TRAINING_VERSION}
    assert bundled
    for result in bundled:
        assert result.recipe == registry.model(result.model).recipe, result.model
