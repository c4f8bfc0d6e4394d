"""The data parties' generator, and what they draw from it: batches, shuffles, signs and dither.

The first number depends on a seed that the server never learns, and each later one is a one-way function
of the one before. Every draw expands its own number into a ChaCha20 stream. Nothing here uses
`numpy.random`, whose streams change between versions and would make two parties disagree in silence.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..streams import derive, extract, words
from .ring import Reals, Ring

DITHER = 2.0**-6  # standard deviation

Indices = NDArray[np.intp]


def first_number(contributions: Iterable[bytes]) -> bytes:
    """The chain's start. Its seed is unknown to anyone who lacks one party's contribution."""
    return derive(extract(b"".join(contributions)), "chain")


def numbers(start: bytes, count: int) -> list[bytes]:
    """`start` and the `count` numbers after it."""
    chain = [start]
    for _ in range(count):
        chain.append(derive(chain[-1], "next"))
    return chain


def permutations(key: bytes, shape: tuple[int, ...]) -> Indices:
    """A random order along the last axis. Sorting keys that carry their index is faster than `argsort`."""
    low = np.uint64((1 << (shape[-1] - 1).bit_length()) - 1)
    keys = words(key, shape)
    keys &= ~low
    keys |= np.arange(shape[-1], dtype=np.uint64)
    keys.sort()
    keys &= low
    return keys.view(np.int64).astype(np.intp, copy=False)


def row_order(number: bytes, rows: int) -> Indices:
    return permutations(derive(number, "rows"), (rows,))


def uniform(key: bytes, shape: tuple[int, ...]) -> Reals:
    """Between -1 and 1, with every bit of the fraction random."""
    return words(key, shape, np.int64) * 2.0**-63


def dither(number: bytes, shape: tuple[int, ...]) -> Reals:
    """Triangular noise with mean 0 and deviation `DITHER`."""
    first, second = uniform(derive(number, "dither"), (2, *shape))
    first += second
    first *= DITHER * math.sqrt(1.5)
    return first


def entry_order(number: bytes, steps: int, rows: int, width: int, keep_rows: bool) -> Indices:
    """For each step, an order of its `rows * width` entries. `keep_rows` moves a row's entries together."""
    if not keep_rows or width == 1:
        return permutations(derive(number, "entries"), (steps, rows * width))
    row_starts = permutations(derive(number, "entries"), (steps, rows))[:, :, None] * width
    return (row_starts + permutations(derive(number, "classes"), (steps, rows, width))).reshape(steps, -1)


def signs(number: bytes, shape: tuple[int, ...]) -> Ring:
    """1 or -1 in the ring."""
    return ((words(derive(number, "signs"), shape, np.int8) >> 7) | 1).astype(np.int64).view(np.uint64)


@dataclass(frozen=True)
class Shuffle:
    """How the values of a few steps are disguised for the server. Both arrays have a row a step."""

    order: Indices
    signs: Ring | None

    def apply(self, values: Ring, step: int = 0) -> Ring:
        shuffled = values.reshape(-1).take(self.order[step])
        if self.signs is not None:
            shuffled *= self.signs[step]
        return shuffled.reshape(values.shape)

    def undo(self, shuffled: Ring, step: int = 0) -> Ring:
        flat = shuffled.reshape(-1)
        values = np.empty_like(flat)
        values[self.order[step]] = flat if self.signs is None else flat * self.signs[step]
        return values.reshape(shuffled.shape)

    def undo_all(self, shuffled: Ring) -> Ring:
        steps, size = self.order.shape
        order = self.order + np.arange(steps)[:, None] * size if steps > 1 else self.order
        whole = Shuffle(order.reshape(1, -1), None if self.signs is None else self.signs.reshape(1, -1))
        return whole.undo(shuffled)
