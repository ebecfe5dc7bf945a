"""How soon the quick commands answer, and how well two timings of one model agree."""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median

import teabench
from common import TEABENCH, report, timed
from teabench.results.store import Store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outs", nargs="+", type=Path, help="output folders of `teabench run`; the first is re-timed")
    parser.add_argument("--save", type=Path, help="a folder for the results")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        commands = {"--help": ["--help"], "models": ["models"]}
        for number, out in enumerate(args.outs):
            store = Store(out)
            results = list(store.results().values())
            first, board = results[0], Path(folder, str(number))
            predictions = store.predictions_path(first)
            truth = store.truth_path(first.fold, predictions.suffix)
            shutil.copytree(out / "results", board / "results")
            commands[f"score ({first.dataset.name})"] = [
                *("score", f"--suite={first.suite}", f"--truth={truth}", f"--predictions={predictions}")
            ]
            commands[f"leaderboard ({first.dataset.name}, {len(results)} results)"] = [
                "leaderboard",
                board,
                "--no-figures",
            ]
        seconds = {name: median(timed([*TEABENCH, *words])[0] for _ in range(5)) for name, words in commands.items()}
    rows = [{"Command": n, "Seconds": f"{s:.2f}", "Target": 0.4 if n == "--help" else 1.5} for n, s in seconds.items()]
    report("commands", rows, args.save)

    first, second = teabench.time(args.outs[0]), teabench.time(args.outs[0])
    pairs = {name: (first[name].median_ms, second[name].median_ms) for name in first}
    rows = [
        {"Model": name, "First (ms)": a, "Second (ms)": b, "Gap": f"{abs(a - b) / min(a, b):.1%}", "Target": "5%"}
        for name, (a, b) in pairs.items()
    ]
    report("repeatability", rows, args.save)


if __name__ == "__main__":
    main()
