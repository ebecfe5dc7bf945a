"""How near the search for a learning rate comes to the best of a grid. All rates share one split."""

import argparse
import tempfile
from itertools import takewhile
from pathlib import Path
from statistics import mean

import teabench
from common import report
from teabench.results.result import Result

GRID = [3e-5, 1e-4, 3e-4, 1e-3, 3e-3]
CONTENDERS = 2
"""How many of the grid's rates get the further seeds: those with the best validation accuracy in the first."""


def row(chosen_by: str, runs: list[Result]) -> dict[str, object]:
    return {
        "Chosen by": chosen_by,
        "Rate of each seed": ", ".join(f"{run.training.tuning.learning_rate:g}" for run in runs),
        "Validation accuracy": f"{mean(run.training.best_score for run in runs):.1%}",
        "Test accuracy": f"{mean(run.metrics['oa'] for run in runs):.1%}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--dataset")
    parser.add_argument("--grid", type=float, nargs=5, default=GRID)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--image-size", type=int)
    parser.add_argument("--seeds", type=int, default=1, help="for the search and the two best rates")
    parser.add_argument("--work", type=Path, help="a folder that keeps the runs, so that seeds can be added later")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    name = f"rates-{args.dataset or args.data.name}-{args.model.rpartition('/')[2]}"
    settings = {"dataset": args.dataset, "epochs": args.epochs, "image_size": args.image_size, "figures": False}

    with tempfile.TemporaryDirectory() as scratch:

        def runs(rate: float | None, seeds: int) -> list[Result]:
            out = Path(args.work or scratch, name, str(rate))
            done = teabench.run("cultivar", args.data, models=args.model, lr=rate, seeds=seeds, out=out, **settings)
            return sorted(done.results, key=lambda run: run.seed)[:seeds]

        searched = runs(None, args.seeds)

        def at(rate: float, seeds: int) -> list[Result]:
            """Where the search chose this rate, its trainings are the grid's, with as many seeds as agree."""
            same = list(takewhile(lambda run: run.training.tuning.learning_rate == rate, searched))
            return same if len(same) >= seeds else runs(rate, seeds)

        grid = {rate: at(rate, 1) for rate in args.grid}
        for rate in sorted(grid, key=lambda rate: grid[rate][0].training.best_score)[-CONTENDERS:]:
            grid[rate] = at(rate, args.seeds)
    report(name, [row("search", searched), *(row("grid", one) for one in grid.values())], args.save)


if __name__ == "__main__":
    main()
