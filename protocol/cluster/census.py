"""The class names that a fleet holds, as a sum, so that nobody learns which device holds which.

Each device adds each of its names to four cells of a table (an invertible Bloom lookup table). In the
total, a cell that only one name fell into is a multiple of that name; taking it out frees other cells.
"""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

MAX_NAME_BYTES = 120
_PARTS = 4
_CELL_WORDS = 3 + MAX_NAME_BYTES // 4  # a count, the name, and two words of its digest


def table_words(classes: int) -> int:
    return _PARTS * _cells_a_part(classes) * _CELL_WORDS


def tabulate(names: Iterable[str], classes: int, salt: int) -> NDArray[np.uint64]:
    table = np.zeros((_PARTS * _cells_a_part(classes), _CELL_WORDS), np.uint64)
    for name in names:
        if len(name.encode()) > MAX_NAME_BYTES:
            raise InputError(
                f"The class name {name[:40]!r}... is over {MAX_NAME_BYTES} bytes long. "
                "Shorten it, or list the job's `classes`."
            )
        cells, entry = _entry(name.encode().ljust(MAX_NAME_BYTES, b"\0"), classes, salt)
        table[cells] += entry
    return table.reshape(-1)


def names_in(total: NDArray[np.uint64], classes: int, salt: int) -> list[str] | None:
    """None if the names cannot be told apart: by rare chance, or because there are far too many."""
    table, names = total.reshape(-1, _CELL_WORDS).copy(), []
    to_try = list(range(len(table)))
    while to_try and len(names) <= len(table):
        cell = table[to_try.pop()]
        if count := cell[0]:
            padded = (cell[1:-2] // count).astype("<u4").tobytes()
            cells, entry = _entry(padded, classes, salt)
            if np.array_equal(cell, entry * count):
                table[cells] -= entry * count
                names.append(padded.rstrip(b"\0").decode(errors="replace"))
                to_try += cells
    return None if table.any() else sorted(names)


def _cells_a_part(classes: int) -> int:
    return 32 + classes


def _entry(padded: bytes, classes: int, salt: int) -> tuple[list[int], NDArray[np.uint64]]:
    digest = np.frombuffer(hashlib.sha256(b"%d " % salt + padded).digest(), "<u4")
    size = _cells_a_part(classes)
    cells = [part * size + int(digest[part]) % size for part in range(_PARTS)]
    return cells, np.concatenate([[1], np.frombuffer(padded, "<u4"), digest[-2:]]).astype(np.uint64)
