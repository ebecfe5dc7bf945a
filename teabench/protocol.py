"""The settings that every row of a leaderboard shares."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from teabench.schema import Strict, validate


def _off_or_large(tile_size: int) -> int:
    if tile_size and tile_size < 32:
        raise ValueError("must be 0 for whole photos, or at least 32")
    return tile_size


Augmentation = Literal[
    "bright", "dim", "gaussian", "salt-pepper", "flip", "vertical-flip", "turn", "hsv", "affine", "mosaic"
]
Shares = tuple[PositiveFloat, PositiveFloat, PositiveFloat]
ImageSize = Annotated[int, Field(ge=32, le=4096)]
TileSize = Annotated[int, AfterValidator(_off_or_large)]
BatchSize = Annotated[int, Field(ge=2)]
Folds = Annotated[int, Field(ge=2, le=100)]
TRAINING_VERSION = 2
"""Raise it when a change to the harness changes what a run learns, so that old results are not reused."""
DEFAULT_FOLDS = 5
DEFAULT_SEEDS = 3
"""On one split. Folds are run once."""


class Overrides(Strict):
    """The part of a protocol that a dataset spec or the command line sets."""

    split: Shares | None = None
    split_seed: int | None = None
    image_size: ImageSize | None = None
    tile_size: TileSize | None = None
    epochs: PositiveInt | None = None
    epochs_by_model: dict[str, PositiveInt] | None = None
    batch_size: BatchSize | None = None
    augmentation: tuple[Augmentation, ...] | None = None
    folds: Folds | None = None
    seeds: PositiveInt | None = None
    pretrained: bool | None = None


class Protocol(Strict):
    """The settings that every row of a leaderboard shares."""

    split: Shares
    """Relative sizes of the training, validation and test parts."""
    split_seed: int = 0
    image_size: ImageSize
    tile_size: TileSize | None = None
    """The photo pixels that one input spans, or 0 for whole photos. None leaves it to the size of the objects."""
    epochs: PositiveInt
    epochs_by_model: dict[str, PositiveInt] = Field(default_factory=dict)
    """Exceptions to `epochs`, which the leaderboard shows in its own column."""
    batch_size: BatchSize = 16
    augmentation: tuple[Augmentation, ...] = ()
    folds: Folds | None = None
    """None for one split or, if `seeds` is None too, for folds unless the data brings a split."""
    seeds: PositiveInt | None = None
    """How often the split, or each fold, is run."""
    pretrained: bool = True

    def with_(self, overrides: Overrides) -> "Protocol":
        changes = overrides.model_dump(exclude_none=True)
        if "epochs" in changes:
            changes.setdefault("epochs_by_model", {})
        return validate(Protocol, self.model_dump() | changes, "The protocol")

    def epochs_of(self, model: str) -> int:
        return self.epochs_by_model.get(model, self.epochs)

    def shared(self) -> dict[str, Any]:
        """What two results must agree on to be ranked together."""
        return self.model_dump(mode="json", exclude={"seeds", "epochs_by_model"})
