"""Real numbers as fixed point modulo 2^32 or 2^64, where masks can hide them perfectly."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FRACTION_BITS = 20
_CHUNK = 1 << 16  # values, which stay in a core's cache through every pass

Words = NDArray[Any]  # uint32, or uint64 in the wide ring


def word(wide: bool) -> np.dtype[Any]:
    return np.dtype(np.uint64 if wide else np.uint32)


def limit(terms: int, wide: bool) -> float:
    """Any `terms` values below this size add up without wrapping."""
    return 2.0 ** (8 * word(wide).itemsize - 1 - FRACTION_BITS) / terms * 0.999


def magnitude(values: NDArray[Any]) -> float:
    """The size of the largest value: NaN or infinity if any is."""
    return float(np.maximum(values.max(initial=0), -values.min(initial=0)))


def encode(values: ArrayLike, terms: int, wide: bool) -> Words:
    """Raises OverflowError for a value that is not finite, or could wrap in a sum of `terms`."""
    values = np.asarray(values)
    words = np.empty(values.shape, np.int64 if wide else np.int32)
    for start in range(0, len(values), _CHUNK):
        part = values[start : start + _CHUNK]
        if not magnitude(part) < limit(terms, wide):
            raise OverflowError("a value does not fit the ring")
        scaled = part * float(1 << FRACTION_BITS)
        words[start : start + _CHUNK] = np.rint(scaled, out=scaled)
    return words.view(word(wide))


def signed(words: Words) -> NDArray[Any]:
    return words.view(f"i{words.itemsize}")


def decode(words: Words, dtype: type[np.floating[Any]] = np.float64) -> NDArray[Any]:
    return np.multiply(signed(words), 2.0**-FRACTION_BITS, dtype=dtype, casting="unsafe")
