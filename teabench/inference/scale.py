"""Telling the user when photos are far from the size of those that a model was trained on."""

from collections.abc import Sequence

from teabench.data.images import FAR
from teabench.results.result import Result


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
        return f"{found} It is enlarged to match. If it is a cut-out, give `predict --tile-size {nearest}`."
    return (
        f"{found} It is read at their scale, in windows of {tile or largest:,} px. If it shows the same view at "
        f"another resolution, give `predict --tile-size {round((tile or 0) * side / nearest)}`."
    )
