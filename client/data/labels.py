"""Labels as a file has them: whole numbers, class names, or numbers to regress on."""

from itertools import compress

import numpy as np

from ...protocol.errors import InputError
from ...protocol.names import class_key
from . import numerals
from .cells import is_missing, shown
from .spellings import Spellings, readable
from .table import Table

_MAX_WHOLE = 1 << 53
_MAX_NAME_CHARACTERS = 200
_ROWS_A_STRAY = 100  # rarer words than this, none of them repeated, are slips rather than classes
_REAL_CLASSES = ("none", "-")  # "no finding" and "negative", though elsewhere they mean an empty cell


def table_labels(table: Table, column: str, labels: str) -> np.ndarray:
    if labels == "numbers":
        return array_labels(table.name, table.numbers(column), labels)
    spellings = Spellings(table.text(column))
    names = spellings.distinct
    empty = np.fromiter(map(is_missing, names), bool, len(names))
    words = ~empty & ~readable(numerals.readings(names))
    if words.any():
        empty[empty] = [class_key(name) not in _REAL_CLASSES for name in compress(names, empty)]
    table.require_filled(column, empty[spellings.codes])
    strays = np.flatnonzero(words[spellings.codes])
    if 0 < len(strays) <= max(table.rows // _ROWS_A_STRAY, 1) and len(strays) == words.sum() < table.rows / 4:
        raise InputError(
            f"{table.where(int(strays[0]), table[column].name)}: {shown(names[words.argmax()])} is not a "
            "number, and the other labels are. Correct it or remove the row."
        )
    return named_labels(table.name, names)[spellings.codes]


def named_labels(source: str, names: list[str]) -> np.ndarray:
    """Whole numbers if every name is one, and otherwise the names."""
    if any(len(name) > _MAX_NAME_CHARACTERS for name in names):
        raise InputError(f"{source} has a class name of over {_MAX_NAME_CHARACTERS} characters, the limit.")
    names = [name.strip() for name in names]
    point, comma = numerals.readings(names).values()
    values = np.where(np.isnan(point) | (np.abs(comma) < np.abs(point)), comma, point)  # 1,000 is class 1
    whole = (values == np.floor(values)) & (np.abs(values) < _MAX_WHOLE)
    return values.astype(np.int64) if whole.all() else np.array(names, str)


def array_labels(source: str, y: np.ndarray | None, labels: str | None) -> np.ndarray:
    if y is None:
        return np.empty(0, np.int64)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.dtype.kind in "US" and y.ndim == 1 and labels == "classes":
        distinct, inverse = np.unique(y, return_inverse=True)
        try:
            names = [name.decode() if isinstance(name, bytes) else name for name in distinct.tolist()]
        except UnicodeDecodeError:
            raise InputError(f"{source}: the class names in y are not UTF-8 text.") from None
        return named_labels(source, names)[inverse]
    if y.dtype.kind not in "fiub":
        raise InputError(f"{source}: y holds {y.dtype.name} values, and the model needs numbers.")
    if not (usable := np.abs(y.astype(np.float64)) <= np.finfo(np.float32).max).all():
        raise InputError(
            f"{source}: the label of example {np.argwhere(~usable)[0][0] + 1} is NaN or too large."
        )
    return y.astype(np.float32) if labels == "numbers" else _class_numbers(source, y)


def _class_numbers(source: str, y: np.ndarray) -> np.ndarray:
    if y.ndim == 2 and y.shape[1] and ((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all():
        return y.argmax(axis=1).astype(np.int64)
    if y.ndim != 1:
        raise InputError(f"{source}: y has shape {y.shape}. It needs one class an example, or one-hot rows.")
    values = y.astype(np.float64)
    if (wrong := (values != np.floor(values)) | (np.abs(values) >= _MAX_WHOLE)).any():
        raise InputError(f"{source} has the label {y[wrong][0]}, and classes are whole numbers or names.")
    return y.astype(np.int64)
