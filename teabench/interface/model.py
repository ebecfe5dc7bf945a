"""How a plugin describes a model. Nothing here imports torch, so listing models stays quick."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, PositiveFloat

from teabench.schema import Strict

if TYPE_CHECKING:
    from torch import Tensor, nn


class Recipe(Strict):
    """How a model is optimised. The rate warms up linearly, then falls along a cosine."""

    optimizer: Literal["adamw", "sgd", "muon"] = "adamw"
    """`muon` is for the hidden convolutions, those without a bias; AdamW then trains the rest at the same rate."""
    learning_rate: float | None = Field(default=None, gt=0)
    """Without one, each run searches for it on its own training and validation images."""
    rate_factors: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Multiples of the rate for the parameters whose names match a pattern, such as `{"backbone.*": 0.1}`."""
    head_rate: PositiveFloat | None = None
    """The least rate for a layer whose weights all start at zero. At a backbone's low rate it would hardly grow."""
    weight_decay: float = Field(default=0.01, ge=0)
    """For weights of two or more dimensions; biases, norms and scalars are never decayed."""
    momentum: float = Field(default=0.9, gt=0, lt=1)
    """For AdamW, its first beta."""
    warmup: float = Field(default=0.1, ge=0, lt=1)
    """As a share of all steps."""
    final_rate: float = Field(default=0.01, ge=0, le=1)
    """As a share of the learning rate."""
    clip: float = Field(default=10.0, gt=0)
    """The largest gradient norm."""
    ema: bool = False
    """Whether to validate and keep a moving average of the weights."""


@dataclass(frozen=True)
class Setup:
    """All that a model is told about the data before it is built."""

    num_classes: int
    image_size: int
    pretrained: bool = False
    box_sizes: tuple[tuple[float, float], ...] = ()
    """Widths and heights of training boxes, in input pixels. Empty when trained weights will be loaded."""


@dataclass(frozen=True)
class Model:
    """A row of a leaderboard."""

    name: str
    suite: str
    build: Callable[[Setup], "nn.Module"]
    """Returns a module from images (RGB, 0 to 1) to logits, or a `Detector`."""
    recipe: Recipe = field(default_factory=Recipe)
    title: str | None = None
    pretraining: str | None = None
    """What the initial weights were trained on, or "none" for random weights. None is shown as "not stated"."""
    citation: str | None = None
    extends: str | None = None
    """The model that this one adds to. Such steps make up the ablation table."""
    modules: tuple[str, ...] = ()
    """What this model has that the ablation's base has not."""
    role: Literal["baseline", "ablation", "proposed"] = "baseline"
    """An `ablation` is left out of the comparison table; a `proposed` model is in every table."""
    unavailable: Callable[[], str | None] = lambda: None
    """Why the model cannot run on this machine, with the cure; None if it can."""
    prepare: Callable[[Setup], object] = lambda setup: None
    """Called before any model trains, to fetch weights. A `TeabenchError` here stops the command."""
    study: str | None = None
    """The title of the ablation study that this model is a step of. Each study gets its own table."""
    fit: "Callable[[Any, Iterable[tuple[Tensor, ...]], Iterable[tuple[Tensor, ...]]], float] | None" = None
    """In place of teabench's loop and the recipe: `fit(network, train, val)` trains the network and returns its
    training loss. Each of the two gives unaugmented batches on the device, as often as it is iterated: images and
    labels, or images and the three parts of `Targets`."""
