"""Text in bulk: each distinct cell is kept once, and cells that differ only in digits are read together."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import TypeVar

import numpy as np

from ...protocol.errors import InputError

Readings = dict[str, np.ndarray]
"""For each of two styles of writing, what each cell is worth in it, or NaN if it cannot be read that way."""

_CELLS_AT_A_TIME = 1 << 16
_ONES = bytes.maketrans(b"0123456789", b"1" * 10)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}

Parsed = TypeVar("Parsed")


class Spellings:
    """A column as the distinct texts in it, in order of first appearance, and a code for each row."""

    def __init__(self, cells: Sequence[str] = ()) -> None:
        self._code_of: dict[str, int] = defaultdict(count().__next__)
        self._codes = array("i")
        self.extend(cells)

    def extend(self, cells: Sequence[str]) -> None:
        self._codes.fromlist(list(map(self._code_of.__getitem__, cells)))

    @property
    def distinct(self) -> list[str]:
        return list(self._code_of)

    @property
    def codes(self) -> np.ndarray:
        return np.frombuffer(self._codes, np.intc)


def by_shape(
    cells: Sequence[str], parse: Callable[[str], Parsed | None]
) -> Iterator[tuple[Parsed, np.ndarray, np.ndarray]]:
    """A cell's shape is the cell with 1 for each digit. A million dates or amounts have only a few.

    For each shape that `parse` takes: its result, where those cells are, and their code points, a row each.
    """
    for start in range(0, len(cells), _CELLS_AT_A_TIME):
        part = cells[start : start + _CELLS_AT_A_TIME]
        joined = "\0".join(part)
        if joined.count("\0") >= len(part):
            raise InputError("A cell holds a NUL character, so it is not text.")
        if not joined.isascii():
            joined = joined.translate(_FULL_WIDTH)
            part = joined.split("\0")
        shapes = Spellings(joined.encode(errors="replace").translate(_ONES).decode().split("\0"))
        order = shapes.codes.argsort(kind="stable")
        bounds = [0, *np.bincount(shapes.codes).cumsum().tolist()]
        for code, shape in enumerate(shapes.distinct):
            if parsed := parse(shape):
                places = order[bounds[code] : bounds[code + 1]]
                text = "".join(map(part.__getitem__, places.tolist())).encode("utf-32-le")
                yield parsed, start + places, np.frombuffer(text, "<u4").reshape(len(places), -1)


def readable(readings: Readings) -> np.ndarray:
    return ~np.isnan(np.fmax(*readings.values()))


def proofs(readings: Readings) -> dict[str, int]:
    """Each style that some cell can be read in alone, and the first such cell. The earliest comes first."""
    fits = {style: ~np.isnan(values) for style, values in readings.items()}
    alone = np.sum(list(fits.values()), axis=0) == 1
    found = {style: int((fit & alone).argmax()) for style, fit in fits.items() if (fit & alone).any()}
    return dict(sorted(found.items(), key=lambda proof: proof[1]))
