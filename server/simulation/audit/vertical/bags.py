"""A batch's values at the gate, in the three views that a check is run on.

The design lets the server have a noisy bag of values with no row attached. `allowed` makes such a bag
from the real values, with none of the protocol's code or constants, so a fault there shows as a difference.
"""

import math
from dataclasses import dataclass

import numpy as np

from .recording import Crossing

_DITHER = 2.0**-6
_SIGNED = ("logistic", "linear", "tanh", "sigmoid", "backward")


@dataclass(frozen=True)
class Bag:
    values: np.ndarray
    order: np.ndarray  # where each entry came from: the answer, which only the scoring may use

    @property
    def rows(self) -> np.ndarray:
        """The row behind each entry."""
        return self.order // self.values.shape[1]


def allowed(crossing: Crossing, rng: np.random.Generator) -> Bag:
    clean = crossing.clean
    entries = np.arange(clean.size).reshape(clean.shape)
    if crossing.is_output:
        order = rng.permuted(rng.permutation(entries), axis=1).ravel()
    else:
        order = rng.permutation(clean.size)
    values = clean.ravel()[order]
    if crossing.function in _SIGNED:
        values *= rng.choice([-1, 1], clean.size)
    values += rng.triangular(-1, 0, 1, clean.size) * _DITHER * math.sqrt(6)
    return Bag(values.reshape(clean.shape), order)


def received(crossing: Crossing) -> Bag:
    return Bag(crossing.seen, crossing.order)


def in_the_clear(crossing: Crossing) -> Bag:
    return Bag(crossing.clean, np.arange(len(crossing.order)))
