"""A file or folder as examples that fit a model."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from ...protocol.errors import InputError
from ...protocol.names import column_key
from .archives import Archive, is_archive, read_archive
from .cells import shown
from .examples import Examples
from .images import is_image, read_images
from .labels import array_labels, table_labels
from .reader import read_table
from .table import Table


def load_examples(
    path: str | Path | Archive,
    label: str | None,
    input_shape: Sequence[int],
    input_dtype: str = "float32",
    input_limit: int | None = None,
    labels: str | None = "classes",
    columns: Sequence[str] | None = None,
) -> Examples:
    """Read an .npz, a CSV file or images, or take an archive that has been read.

    `labels` is "classes", "numbers", or None for prediction. Tokens must be below `input_limit`.
    Images, and an .npz of bytes, stay uint8; anything else becomes `input_dtype`.
    """
    shape, dtype = tuple(input_shape), np.dtype(input_dtype)
    source = path if isinstance(path, Archive) else Path(path)
    if isinstance(source, Path) and is_archive(source):
        source = read_archive(source, labelled=labels is not None)
    if isinstance(source, Archive):
        examples = Examples(source.name, source.x, array_labels(source.name, source.y, labels))
    elif source.is_dir() or is_image(source):
        examples = read_images(source, shape, labels)
    else:
        examples = _read_csv(source, label, dtype, labels, columns)
    x = _shaped(examples, shape)
    return replace(examples, x=_typed(examples.name, x, dtype, input_limit))


def _read_csv(
    path: Path, label: str | None, dtype: np.dtype, labels: str | None, columns: Sequence[str] | None
) -> Examples:
    if labels and not label:
        raise InputError(f"To train on {path}, set `label` to the name of its label column.")
    text = [label] if label else []
    expect = [*(text if labels else []), *(columns or [])]
    precision = np.float32 if dtype == np.float32 else np.float64
    forms = None if columns is None else dict.fromkeys(columns)
    table = read_table(path, text, expect, forms=forms, precision=precision)
    if columns is None:
        columns = [name for name in table.columns if not label or column_key(name) != column_key(label)]
    x = np.empty((table.rows, len(columns)), precision)
    for start in range(0, len(columns), 16):  # a cache line's worth at a time
        with np.errstate(over="ignore"):
            x[:, start : start + 16] = np.array(
                [_feature(table, name) for name in columns[start : start + 16]]
            ).T
    y = table_labels(table, label, labels) if label and labels else np.empty(0, np.int64)
    return Examples(table.name, x, y, list(columns))


def _feature(table: Table, name: str) -> np.ndarray:
    column = table.typed(name)
    if column.kind == "date":
        raise InputError(f"{table.name}: column {shown(name)} holds dates. Make it numbers, or remove it.")
    if column.kind == "category":
        row = int(np.argmax([bool(cell) for cell in table.text(name)]))
        raise InputError(
            f"{table.where(row, name)}: {shown(table.text(name)[row])} is not a number. "
            "The model takes numbers and booleans: encode the column, or leave it out of `features`."
        )
    table.require_filled(name, np.isnan(column.values))
    return column.values


def _shaped(examples: Examples, shape: tuple[int, ...]) -> np.ndarray:
    """Flat rows fold, a flat model flattens, and axes of length 1 come and go. Axes never change places."""
    x = examples.x
    found, wanted = ([size for size in sizes if size != 1] for sizes in (x.shape[1:], shape))
    foldable = prod(found) == prod(wanted) and (found == wanted or min(len(found), len(wanted)) <= 1)
    if foldable or x.shape == (0,):
        return x.reshape(len(x), *shape)
    if examples.columns is not None:
        raise InputError(
            f"{examples.name} has {len(examples.columns)} columns besides the label, "
            f"and the model takes {prod(shape)} values."
        )
    hint = " Put the axes in the model's order." if sorted(found) == sorted(wanted) else ""
    raise InputError(
        f"{examples.name} has examples of shape {x.shape[1:]}, and the model takes {shape}.{hint}"
    )


def _typed(name: str, x: np.ndarray, dtype: np.dtype, limit: int | None) -> np.ndarray:
    if x.dtype.kind not in "fiub":
        raise InputError(f"{name}: x holds {x.dtype.name} values, and the model takes numbers.")
    whole = dtype.kind in "iu" or limit is not None
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        low, high = float(np.finfo(np.float32).min), float(np.finfo(np.float32).max)
    if limit is not None:
        low, high = 0, limit - 1
    if x.size and not low <= float(x.min()) <= float(x.max()) <= high:
        takes = f"whole numbers from {low} to {high}" if whole else "finite numbers that fit float32"
        _refuse_value(name, x, ~((low <= x) & (x <= high)), takes)
    if whole and x.dtype.kind == "f" and (fractional := x != np.floor(x)).any():
        _refuse_value(name, x, fractional, "whole numbers")
    return np.ascontiguousarray(x, np.uint8 if x.dtype == np.uint8 and not whole else dtype)


def _refuse_value(name: str, x: np.ndarray, wrong: np.ndarray, takes: str) -> None:
    place = np.unravel_index(wrong.argmax(), x.shape)
    raise InputError(f"{name}: example {place[0] + 1} holds {x[place]}, and the model takes {takes}.")
