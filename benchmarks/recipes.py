"""Choose each classifier's learning rate on validation images, with the same search for every model.

    python benchmarks/recipes.py FOLDER_OF_GRAPEVINE_LEAVES

The test images are never predicted. The winner has the best validation accuracy, then the lowest loss.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from tabulate import tabulate

from teabench.data.dataset import load
from teabench.data.spec import DatasetSpec
from teabench.plugins.registry import Registry
from teabench.protocol import Overrides
from teabench.training.job import Job
from teabench.training.loop import Trainer

RATES = (1e-4, 3e-4, 1e-3)
SEARCH = Overrides(image_size=128, epochs=5)


def main(data: Path) -> None:
    registry = Registry()
    suite = registry.suite("cultivar")
    protocol = suite.protocol.with_(SEARCH)
    d = load(
        DatasetSpec(name="g", suite="cultivar", path=data), suite.task, protocol, registry.readers.values()
    )
    rows = []
    for model in registry.models.values():
        if model.suite != "cultivar":
            continue
        best = {}
        for rate in RATES:
            with tempfile.TemporaryDirectory() as f:
                job = Job(
                    model.name,
                    0,
                    "k",
                    "c",
                    suite.task,
                    protocol,
                    "auto",
                    d.classes,
                    d.pack,
                    d.part("train"),
                    d.part("val"),
                    (),
                    (),
                    Path(f),
                    (),
                )
                tried = replace(model, recipe=model.recipe.model_copy(update={"learning_rate": rate}))
                training = Trainer(job, tried, torch.device("cpu")).fit(lambda event: None)
            best[rate] = training.curve[training.best_epoch - 1]
        winner = max(RATES, key=lambda rate: (best[rate].val_score, -best[rate].val_loss))
        rows.append(
            [model.name, *(f"{100 * e.val_score:.0f} ({e.val_loss:.2f})" for e in best.values()), winner]
        )
        print(*rows[-1], file=sys.stderr, flush=True)
    print(tabulate(rows, ["Model", *map(str, RATES), "Chosen"], tablefmt="github"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
