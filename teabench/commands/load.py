"""`teabench.load`."""

from collections.abc import Iterable
from pathlib import Path

from teabench.extensions.registry import Registry
from teabench.inference.choice import choose
from teabench.inference.model import TrainedModel
from teabench.results.store import Store


def load(
    out: Path | str,
    *,
    model: str | None = None,
    seed: int | None = None,
    tile_size: int | None = None,
    device: str = "auto",
    plugins: Iterable[Path | str] = (),
) -> TrainedModel:
    """A trained model of an output folder, to call on paths, PIL images and arrays.

    What `model` and `seed` leave open goes to the best on validation. `tile_size` is as in `predict`.
    """
    store = Store.existing(out)
    return TrainedModel(store, choose(store, model, seed), Registry(plugins), device, tile_size)
