"""Choose each classifier's learning rate on validation images, with the same effort for every model.

Each model gets three short trainings: at 3e-4, at 1e-3, and one step further in the better direction.
The lowest validation loss wins, since accuracy on 100 images is too coarse. Test images are never predicted.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from common import like_a_worker, report, trainer
from teabench.extensions.registry import Registry

RATES = (1e-4, 3e-4, 1e-3, 3e-3)
SHORT = {"image_size": 128, "epochs": 5}


def merit(model, data: Path, rate: float) -> tuple[float, float]:
    tried = replace(model, recipe=model.recipe.model_copy(update={"learning_rate": rate}))
    with tempfile.TemporaryDirectory() as scratch:
        training = trainer(tried, data, Path(scratch), **SHORT).fit(lambda event: None)
    best = training.curve[training.best_epoch - 1]
    return -best.val_loss, best.val_score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--save", type=Path, help="a folder for the result")
    parser.add_argument("--models", help="default: all of the cultivar suite")
    arguments = parser.parse_args()
    registry, rows = Registry(), []
    everyone = [name for name, model in registry.models.items() if model.suite == "cultivar"]
    for model in map(registry.model, arguments.models.split(",") if arguments.models else everyone):
        found = {rate: merit(model, arguments.data, rate) for rate in RATES[1:3]}
        further = RATES[3] if found[RATES[2]] > found[RATES[1]] else RATES[0]
        found[further] = merit(model, arguments.data, further)
        cells = {f"{r:g}": f"{-found[r][0]:.2f} ({found[r][1]:.0%})" if r in found else "" for r in RATES}
        rows.append({"Model": model.name, **cells, "Chosen": f"{max(found, key=found.get):g}"})
        print(rows[-1], file=sys.stderr)
    report("recipes", rows, arguments.save)


if __name__ == "__main__":
    like_a_worker()
    main()
