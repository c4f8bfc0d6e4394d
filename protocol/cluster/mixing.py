"""How a centre mixes its own combined value with those it received."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import ring

FEWEST_TO_RANK = 3

Sum = tuple[ring.Words, int]  # a sum, and the number of devices in it


def rule_for(inputs: int, wanted: str) -> str:
    """Median and trimmed mean have nothing to choose from among two."""
    return wanted if inputs >= FEWEST_TO_RANK else "mean"


def mix(sums: Sequence[Sum], rule: str, trim: float) -> NDArray[np.float32]:
    if rule_for(len(sums), rule) == "mean":
        return mean(sums)
    means = np.stack([mean([one]) for one in sums])
    return median(means) if rule == "median" else trimmed_mean(means, trim)


def mean(sums: Sequence[Sum]) -> NDArray[np.float32]:
    """Each device counts once, whatever its cluster's size: a mean of means would be biased."""
    total = ring.decode(sums[0][0], np.float32)
    for words, _ in sums[1:]:
        total += ring.decode(words, np.float32)
    total /= sum(count for _, count in sums)
    return total


def median(rows: NDArray[Any]) -> NDArray[np.float32]:
    return _middle(rows, (len(rows) - 1) // 2)


def trimmed_mean(rows: NDArray[Any], trim: float) -> NDArray[np.float32]:
    """It always cuts at least the largest and the smallest."""
    return _middle(rows, max(1, int(trim * len(rows))))


def _middle(rows: NDArray[Any], cut: int) -> NDArray[np.float32]:
    return np.sort(rows, axis=0)[cut : len(rows) - cut].mean(axis=0, dtype=np.float32)
