"""Labels as a file has them: whole numbers, class names, or numbers to regress on."""

import numpy as np

from ...protocol.errors import InputError
from . import numerals
from .cells import class_key, is_missing
from .scan import Spellings
from .table import Table

_MAX_WHOLE = 1 << 53
_MAX_NAME_CHARACTERS = 200
_REAL_CLASSES = ("none", "-")  # "no finding" and "negative", though elsewhere they mean an empty cell


def table_labels(table: Table, column: str, labels: str) -> np.ndarray:
    if labels == "numbers":
        return array_labels(table.name, table.numbers(column), labels)
    spellings = Spellings(table.text(column))
    names = spellings.distinct
    among_words = any(not is_missing(name) and not numerals.readings(name) for name in names)
    empty = [is_missing(name) and not (among_words and class_key(name) in _REAL_CLASSES) for name in names]
    table.require_filled(column, np.array(empty, bool)[spellings.codes])
    return named_labels(table.name, names)[spellings.codes]


def named_labels(source: str, names: list[str]) -> np.ndarray:
    """Whole numbers if every name is one, and otherwise the names."""
    if any(len(name) > _MAX_NAME_CHARACTERS for name in names):
        raise InputError(f"{source} has a class name of over {_MAX_NAME_CHARACTERS} characters, the limit.")
    numbers = [set(numerals.readings(name).values()) for name in names]
    values = [min(ways, key=abs) for ways in numbers if ways]
    if len(values) == len(names) and all(value.is_integer() and abs(value) < _MAX_WHOLE for value in values):
        return np.array(values, np.int64)
    return np.array([name.strip() for name in names], str)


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
