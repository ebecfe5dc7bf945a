"""The scale at which a trained model reads photos that are far from the size of those that a model was trained on."""

from collections.abc import Sequence

from teabench.data.images import FAR
from teabench.protocol import Overrides
from teabench.results.result import Result
from teabench.schema import validate


def with_tiles(result: Result, tile_size: int | None) -> Result:
    """The run as if it read photos in these windows, or whole with 0. None leaves it at the scale of its training."""
    if tile_size is None:
        return result
    protocol = result.protocol.with_(validate(Overrides, {"tile_size": tile_size}, "Options"))
    result.task.check(protocol)
    dataset = result.dataset if tile_size else result.dataset.model_copy(update={"long_sides": None})
    return result.model_copy(update={"protocol": protocol, "dataset": dataset})


def scale_remark(result: Result, sides: Sequence[int]) -> str | None:
    """What is done with a photo whose long side is far from the training photos', and how to choose otherwise."""
    if not result.task.tiles or not result.dataset.long_sides:
        return None
    smallest, largest = result.dataset.long_sides
    if not (side := next((side for side in sides if not smallest / FAR <= side <= FAR * largest), None)):
        return None
    usual = f"{smallest:,}" if smallest == largest else f"{smallest:,} to {largest:,}"
    found = f"A photo is {side:,} px long, and the model was trained on photos of {usual} px."
    tile, nearest = result.protocol.tile_size, min(max(side, smallest), largest)
    if not tile and side < smallest:
        return f"{found} It is enlarged to match. If it is a cut-out, give --tile-size {nearest}."
    return (
        f"{found} It is read at their scale, in windows of {tile or largest:,} px. If it shows the same view at "
        f"another resolution, give --tile-size {round((tile or 0) * side / nearest)}."
    )
