"""What each epoch does besides its steps: at which image size it trains, and whether it is validated."""

import math

_STRIDE = 32
_FULL_SHARE, _LEAST_FULL = 0.3, 3
"""The share and the least number of last epochs at the protocol's size. Fewer cost accuracy."""
_LARGEST_EARLY = 0.75
"""The share of the protocol's size that the earlier epochs grow to."""
_VALIDATED_SHARE, _EARLY_GAP = 0.25, 3


def epoch_sizes(epochs: int, first: int, last: int) -> list[int]:
    """Each epoch's image size. The early ones grow from `first` in equal stages."""
    early = max(0, epochs - max(_LEAST_FULL, round(_FULL_SHARE * epochs)))
    stages = range(first, max(first, int(_LARGEST_EARLY * last)) + 1, _STRIDE)
    return [stages[number * len(stages) // early] for number in range(early)] + [last] * (epochs - early)


def is_validated(number: int, epochs: int) -> bool:
    """Whether the epoch of this number, counted from 1, is among the last quarter or is every third before them."""
    before = epochs - math.ceil(_VALIDATED_SHARE * epochs) + 1 - number
    return before <= 0 or before % _EARLY_GAP == 0
