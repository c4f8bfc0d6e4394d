"""Predictions as a CSV file that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...protocol.errors import InputError
from ...protocol.files import write_atomically

_CELLS_AT_A_TIME = 1 << 18
_STARTS_FORMULA = r"\s*[-=+@\uff0d\uff1d\uff0b\uff20]"
_NEGATIVE = r"-\d+(?:\.\d+)?(?:[eE][-+]?\d+)?\Z"
# A spreadsheet that expects semicolons starts a cell after each, and after each line break, quoted or not.
_BEFORE_FORMULA = re.compile(
    rf'\A(?!{_NEGATIVE})(?={_STARTS_FORMULA}|[\t\r])|(?<=[;\t\r\n])(?="*{_STARTS_FORMULA})'
)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_MAY_BE_FORMULA = re.compile(rf"\0{_STARTS_FORMULA}")


def prediction_columns(probabilities: np.ndarray, classes: Sequence[Any] | None = None) -> dict[str, Any]:
    """The likeliest class, then each class's probability. Without names, classes are numbered."""
    names = list(range(probabilities.shape[1]) if classes is None else classes)
    columns = {f"p_{name}": column for name, column in zip(names, probabilities.T, strict=True)}
    return {"prediction": np.array(names)[probabilities.argmax(axis=1)], **columns}


def write_predictions(path: str | Path, columns: Mapping[str, Any]) -> None:
    if len(set(map(len, columns.values()))) != 1:
        raise ValueError("Predictions need columns of one length.")
    try:
        write_atomically(path, (text.encode(errors="replace") for text in _blocks(columns)))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def csv_bytes(columns: Mapping[str, Any]) -> bytes:
    return "".join(_blocks(columns)).encode(errors="replace")


def _blocks(columns: Mapping[str, Any]) -> Iterator[str]:
    yield ",".join(map(_as_text, columns)) + "\n"
    step = max(1, _CELLS_AT_A_TIME // len(columns))
    for start in range(0, max(map(len, columns.values())), step):
        parts = [_formatted(column[start : start + step]) for column in columns.values()]
        rows = len(parts[0][1])
        cells: list[Any] = [None] * (rows * len(parts))
        for index, (_, values) in enumerate(parts):
            cells[index :: len(parts)] = values
        yield (",".join(pattern for pattern, _ in parts) + "\n") * rows % tuple(cells)


def _formatted(values: Any) -> tuple[str, list[Any]]:
    """A % pattern, and the values to put through it."""
    if not isinstance(values[0], str) and (array := np.asarray(values)).dtype.kind in "fiub":
        floats = "%.9g" if array.itemsize <= 4 else "%.12g"
        return floats if array.dtype.kind == "f" else "%s", array.tolist()
    cells = list(map(str, values.tolist() if isinstance(values, np.ndarray) else values))
    joined = "\0" + "\0".join(cells)
    if _NEEDS_QUOTES.search(joined) or _MAY_BE_FORMULA.search(joined):
        safe = {cell: _as_text(cell) for cell in set(cells)}
        cells = [safe[cell] for cell in cells]
    return "%s", cells


def _as_text(cell: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe as text."""
    cell = _BEFORE_FORMULA.sub("'", cell)
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
