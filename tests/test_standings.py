"""Folds, metrics, timings and cautions, from the result files to the page."""

import json
import shutil

import numpy as np
import pytest
from sklearn import metrics as oracle

import teabench
from helpers import TINY, class_folder, cli, edit, rendered, run, table, write
from teabench import TeabenchError
from teabench.results.store import Store, read_result

PLUGINS = {"plugins": [TINY]}


@pytest.fixture
def board(folded, tmp_path):
    return shutil.copytree(folded / "results", tmp_path / "board/results").parent


def page_of(board, **options):
    teabench.leaderboard(board, figures=False, **PLUGINS | options)
    return rendered(board)


def top_of(board):
    return page_of(board).text_content().partition("Ranking")[0]


def ranking_of(page):
    header, *rows = table(page, "Ranking")
    return {row[1]: dict(zip(header, row, strict=True)) for row in rows}


def pooled(board, model, field, folds=range(5)):
    results = [read_result(board / f"results/{model}-fold{fold}-seed{fold}.json") for fold in folds]
    return np.concatenate([getattr(result.outcomes, field) for result in results])


def test_the_default_folds_test_every_photo_once_and_are_pooled(folded, board):
    assert sorted(pooled(board, "tiny", "images")) == list(range(45))
    assert (pooled(board, "tiny", "images") == pooled(board, "tiny-wide", "images")).all()
    truth, predicted = pooled(board, "tiny", "truth"), pooled(board, "tiny", "predicted")
    row = ranking_of(rendered(folded))["tiny"]
    assert row["OA (%)"] == f"{100 * oracle.accuracy_score(truth, predicted):.2f}"
    assert row["Kappa"] == f"{oracle.cohen_kappa_score(truth, predicted):.3f}"
    assert float(row["Errors"]) == (truth != predicted).sum()
    assert "--folds 5 --seeds 1" in (folded / "README.md").read_text(encoding="utf-8")


def test_an_interrupted_run_ranks_on_the_folds_that_all_rows_have(board):
    for name in ("tiny-wide-fold3-seed3", "tiny-wide-fold4-seed4", "tiny-fold0-seed0"):
        (board / f"results/{name}.json").unlink()
    right = pooled(board, "tiny", "truth", (1, 2)) == pooled(board, "tiny", "predicted", (1, 2))
    assert ranking_of(page_of(board))["tiny"]["OA (%)"] == f"{100 * right.mean():.2f}"
    assert "uses 2 of the 5 folds" in top_of(board)


@pytest.mark.parametrize(
    ("name", "heading", "best"), [("macro_f1", "Macro F1 (%)", max), ("ece", "Calibration error (%)", min)]
)
def test_any_metric_ranks_with_its_interval_and_the_folder_remembers_it(board, tmp_path, name, heading, best):
    header, *rows = table(page_of(board, rank_by=name), "Ranking")
    low, high = map(float, rows[0][3].split(" to "))
    assert header[2] == heading
    assert low <= float(rows[0][2]) == best(float(row[2]) for row in rows) <= high
    assert teabench.leaderboard(board, check=True, **PLUGINS).exists()
    assert table(rendered(teabench.publish(board, tmp_path / "site", **PLUGINS).parent), "Ranking")[0][2] == heading
    assert table(page_of(board, rank_by="oa"), "Ranking")[0][2] == "OA (%)"


def test_a_plugins_metric_ranks_in_its_own_direction(board, tmp_path):
    metric = "teabench.Metric('Doubt', 'classification', lambda o: 1 - o.probabilities.max(1).mean(), False, **LOWER)"
    code = "import teabench\nLOWER = dict(higher_is_better=False)\n@teabench.hookimpl\ndef teabench_metrics():\n"
    page = page_of(board, rank_by="doubt", plugins=[write(tmp_path / "doubt.py", f"{code}    return [{metric}]")])
    doubts = [float(row["Doubt"]) for row in ranking_of(page).values()]
    assert doubts == sorted(doubts) != doubts[::-1]
    assert all(" to " in row["95% interval"] for row in ranking_of(page).values())
    with pytest.raises(TeabenchError, match=r"no classification metric named 'Doubt'.*--plugin"):
        teabench.leaderboard(board)
    with pytest.raises(TeabenchError, match="give no top5"):
        page_of(board, rank_by="top5")


def test_the_check_fails_on_a_metric_that_it_cannot_compute_again(board):
    page_of(board)
    with pytest.raises(TeabenchError, match=r"Cannot check Errors.*--plugin"):
        teabench.leaderboard(board, check=True)


def test_compare_gives_a_less_b(board):
    right = {m: pooled(board, m, "truth") == pooled(board, m, "predicted") for m in ("tiny", "tiny-wide")}
    found = json.loads(cli("compare", board, "tiny", "tiny-wide", "--json").stdout)
    assert found["difference"] == pytest.approx(right["tiny"].mean() - right["tiny-wide"].mean())
    low, high = found["interval"]
    assert low < found["difference"] < high
    assert found["verdict"] == ("better" if low > 0 else "worse" if high < 0 else "cannot tell")
    assert teabench.compare(board, "tiny-wide", "tiny")["interval"] == pytest.approx([-high, -low])
    with pytest.raises(TeabenchError, match="Did you mean 'tiny'"):
        teabench.compare(board, "tinny", "tiny-wide")


def test_cannot_tell_says_what_the_data_allow_and_the_index_holds_a_reported_gain_against_it(board, tmp_path):
    low, high = teabench.compare(board, "tiny-wide", "tiny")["interval"]
    claims = f"[teabench.Claim('Wide', 'tiny-wide', 'tiny', gain=gain) for gain in ({(low + high) / 2}, {high + 0.01})]"
    code = "import teabench\n@teabench.hookimpl\ndef teabench_papers():\n"
    paper = write(
        tmp_path / "paper.py", f"{code}    return [teabench.Paper('P', 'cultivar', 'C', 'N', list, {claims})]"
    )
    teabench.leaderboard(tmp_path, figures=False, plugins=[TINY, paper])
    header, *rows = table(rendered(tmp_path), rendered(board).xpath("//h1")[0].text)
    assert [row[header.index("Reported gain")].split()[-1] for row in rows] == ["allowed", "excluded"]

    for path in board.glob("results/tiny-wide-*"):  # now the two models are one
        twin = json.loads(path.with_name(path.name.replace("-wide", "")).read_text())
        edit(
            path,
            lambda result, twin=twin: result.update({k: twin[k] for k in ("outcomes", "metrics", "extra_metrics")}),
        )
    found = teabench.compare(board, "tiny", "tiny-wide")
    assert (found["difference"], found["verdict"]) == (0, "cannot tell")
    assert f"of at most {100 * found['interval'][1]:.1f} points" in top_of(board)


def retime(board, model, **changes):
    for path in board.glob(f"results/{model}-fold*"):
        edit(path, lambda result: result["timings"][0].update(changes))


def test_latencies_are_compared_only_if_timed_together_and_alike(board):
    retime(board, "tiny", median_ms=5.0, noisy=False)
    retime(board, "tiny-wide", median_ms=2.0, noisy=False)
    assert table(page_of(board), "What each step")[1][-1] == "-3.0"

    retime(board, "tiny-wide", precision="fp16")
    assert table(page_of(board), "What each step")[1][-1] == "–"
    assert "different forms" in page_of(board).text_content()

    retime(board, "tiny", brief=False, sitting="careful")
    rows = ranking_of(page_of(board))
    assert [rows[model]["Latency (ms)"] for model in ("tiny", "tiny-wide")] == ["5.0", "2.0 (apart)"]
    assert [rows[model]["Unbeaten"] for model in ("tiny", "tiny-wide")] == ["✓", ""]
    assert "fastest" not in top_of(board)


def test_of_two_machines_that_timed_every_model_the_ranking_shows_the_careful_timing(board):
    def add_careful(result):
        careful = {"hardware": "Zen", "brief": False, "sitting": "careful", "median_ms": 77.0, "noisy": False}
        result["timings"].append(result["timings"][0] | careful)

    for path in board.glob("results/*.json"):
        edit(path, add_careful)
    assert {row["Latency (ms)"] for row in ranking_of(page_of(board)).values()} == {"77.0"}


def test_a_brief_timing_never_replaces_a_careful_one(folded, photos, tmp_path):
    out = shutil.copytree(folded, tmp_path / "out")
    retime(out, "tiny", brief=False, median_ms=77.0)
    for path in out.glob("results/tiny-wide-*"):
        edit(path, lambda result: result.update(timings=[]))
    site = teabench.publish(out, tmp_path / "site").parent
    run(photos, out, seeds=None)
    teabench.publish(folded, site)
    for folder in (out, site):
        results = Store(folder).results().values()
        assert {(r.model, r.timings[0].median_ms == 77) for r in results} == {("tiny", True), ("tiny-wide", False)}


def test_what_limits_a_score_stands_at_the_top(tmp_path):
    class_folder(tmp_path / "set/train", ("assam", "yabukita", "zijuan", "longjing"), 6)
    class_folder(tmp_path / "set/val", ("assam", "yabukita", "zijuan"), 2)
    class_folder(tmp_path / "set/test", ("assam", "yabukita", "longjing"), 4)
    rows = [
        f"{path.relative_to(tmp_path / 'set')},{'sun' if path.stem == '0' else 'rain'}"
        for path in tmp_path.rglob("*.png")
    ]
    write(tmp_path / "set/metadata.csv", "\n".join(["file,weather", *rows]))
    (result,) = run(tmp_path / "set", out := tmp_path / "out", lr=1e-9).results
    edit(out / "results/tiny-seed0.json", lambda stored: stored["dataset"].update(background=7))
    for caution in (
        "No test image shows zijuan",
        "No validation image shows longjing",
        "chance: tiny.",
        "alarm: 7 images",
    ):
        assert caution in top_of(out)
    assert "pretraining not stated" in page_of(out).text_content()

    right = np.equal(result.outcomes.truth, result.outcomes.predicted)
    by_weather = [f"{100 * right[np.equal(result.outcomes.slices['weather'], w)].mean():.2f}" for w in ("rain", "sun")]
    assert table(page_of(out), "OA by weather")[1][1:3] == by_weather


def test_the_border_control_tells_the_two_cases_apart(real, folded):
    sickness, leaves = (
        teabench.check_data(real / name, "cultivar") for name in ("tea-sickness-100px", "grapevine-leaves")
    )
    assert sickness.border_score == pytest.approx(0.76, abs=0.06)
    assert leaves.border_score == pytest.approx(0.22, abs=0.08)
    assert ("gives the class away" in sickness.control, "tells little" in leaves.control) == (True, True)


def test_the_border_control_stands_beside_the_ranking(board):
    assert "border pixels alone score" in top_of(board)
