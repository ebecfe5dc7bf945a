"""How near the search for a learning rate comes to the best of a grid. All rates share one split and one seed."""

import argparse
import tempfile
from pathlib import Path

import teabench
from common import report

GRID = [3e-5, 1e-4, 3e-4, 1e-3, 3e-3]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--dataset")
    parser.add_argument("--grid", type=float, nargs=5, default=GRID)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--image-size", type=int)
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    settings = {"dataset": args.dataset, "epochs": args.epochs, "image_size": args.image_size, "seeds": 1}

    def measure(rate: float | None) -> dict[str, object]:
        with tempfile.TemporaryDirectory() as out:
            done = teabench.run("cultivar", args.data, models=args.model, lr=rate, out=out, figures=False, **settings)
        (result,) = done.results
        return {
            "Chosen by": "grid" if rate else "search",
            "Rate": f"{result.training.tuning.learning_rate:g}",
            "Validation accuracy": f"{result.training.best_score:.1%}",
            "Test accuracy": f"{result.metrics['oa']:.1%}",
        }

    rows = [measure(None)]
    # With the same seed, the searched rate would only give the same training again.
    rows += [measure(rate) for rate in args.grid if f"{rate:g}" != rows[0]["Rate"]]
    report(f"rates-{args.dataset or args.data.name}-{args.model.rpartition('/')[2]}", rows, args.save)


if __name__ == "__main__":
    main()
