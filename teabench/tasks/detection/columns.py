"""Lists with a value for each of millions of detections, in little memory."""

import zlib
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

_LONG = 100_000


def packed(code: str, *parts: Any) -> "array[Any]":
    """The parts' values as one array of this type code."""
    values = array(code)
    for part in parts:
        values.frombytes(np.asarray(part, code).tobytes())
    return values


@lru_cache(maxsize=10)  # the columns of two results
def _unpacked(code: str, data: bytes) -> "array[Any]":
    return array(code, zlib.decompress(data))


class Compressed(Sequence[Any]):
    """Reads as the array that it holds. A leaderboard keeps all its results, and works on one at a time."""

    def __init__(self, values: "array[Any]") -> None:
        self._code, self._length, self._data = values.typecode, len(values), zlib.compress(values, 1)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, place: Any) -> Any:
        return _unpacked(self._code, self._data)[place]

    def __iter__(self) -> Iterator[Any]:
        return iter(_unpacked(self._code, self._data))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(_unpacked(self._code, self._data), dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and np.array_equal(self, other)


def stored(code: str, values: Any) -> Sequence[Any]:
    """The values as a result keeps them: packed and, if they are many, compressed."""
    return Compressed(packed(code, values)) if len(values) > _LONG else packed(code, values)
