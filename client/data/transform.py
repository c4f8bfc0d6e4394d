"""A vertical party's columns as features, fitted on its training rows and stored with its share."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from ...protocol.errors import InputError, check_format
from ...protocol.names import column_key
from .column import Column, Form
from .encodings import Encoding, fit_categories, fit_numbers
from .reader import read_table
from .table import Table

FORMAT = 1
MAX_DISTINCT_ROWS = 1 << 53

_BAND = 16  # float32 columns to a cache line
_BAND_ROWS = 1 << 18


@dataclass(frozen=True)
class Transform:
    encodings: list[Encoding]
    distinct_rows: int
    """An upper bound on how many different rows of features the training values allow."""

    @classmethod
    def fit(cls, table: Table, rows: np.ndarray, exclude: Collection[str | None] = ()) -> "Transform":
        excluded = {column_key(name) for name in exclude if name}
        rows = np.sort(_indices(table, rows))
        encodings, distinct_rows = [], 1
        for name in table.columns:
            if column_key(name) in excluded:
                continue
            column = table.typed(name)
            categorical = column.kind == "category"
            encodings.append(
                fit_categories(column, rows) if categorical else fit_numbers(column, rows, table.name)
            )
            if distinct_rows < MAX_DISTINCT_ROWS:
                distinct = len(np.unique(column.values[rows]))
                distinct_rows *= max(1, min(distinct, encodings[-1].width + 1) if categorical else distinct)
        return cls(encodings, min(distinct_rows, MAX_DISTINCT_ROWS))

    @property
    def width(self) -> int:
        return sum(encoding.width for encoding in self.encodings)

    @property
    def clipped(self) -> dict[str, int]:
        """How many training values were clipped, for each column that had any."""
        return {encoding.column: encoding.clipped for encoding in self.encodings if encoding.clipped}

    def describe(self) -> list[dict[str, Any]]:
        """For each feature: name, column, kind, category, centre, scale, fill, low and high.

        The feature is (clip(value, low, high) - centre) / scale, where `value` is `fill` for an empty cell,
        days since 1970 for a date, and 1 or 0 for a boolean or for whether the cell is `category`.
        """
        return [feature for encoding in self.encodings for feature in encoding.describe()]

    def apply(self, table: Table, rows: np.ndarray | None = None) -> np.ndarray:
        """The features of those rows, or of all, as float32 [rows, width]."""
        rows = _indices(table, rows)
        features = np.zeros((len(rows), self.width), np.float32)
        starts = accumulate((encoding.width for encoding in self.encodings), initial=0)
        band: list[tuple[Encoding, Column]] = []
        end = 0
        for encoding, start in zip(self.encodings, starts, strict=False):
            if not encoding.width:
                continue
            column = table.typed(encoding.column, Form(encoding.kind, encoding.style))
            if len(band) == _BAND or encoding.kind == "category":
                _write_band(features[:, end - len(band) : end], band, rows)
                band = []
            end = start + encoding.width
            if encoding.kind == "category":
                positions = encoding.positions(column)[column.values[rows]]
                known = np.flatnonzero(positions >= 0)
                features[known, start + positions[known]] = 1
            else:
                band.append((encoding, column))
        _write_band(features[:, end - len(band) : end], band, rows)
        return features

    def read(self, path: str | Path, id: str) -> Table:
        """A new file's ids and this transform's columns, each read as it was in training."""
        forms = {encoding.column: Form(encoding.kind, encoding.style) for encoding in self.encodings}
        return read_table(path, text=[id], expect=[id, *forms], forms=forms)

    def to_json(self) -> str:
        encodings = [vars(encoding) for encoding in self.encodings]
        return json.dumps({"format": FORMAT, "distinct_rows": self.distinct_rows, "encodings": encodings})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Transform":
        try:
            stored = json.loads(text)
            check_format(stored["format"], FORMAT, "The stored transform")
            return cls([Encoding(**encoding) for encoding in stored["encodings"]], stored["distinct_rows"])
        except (ValueError, KeyError, TypeError):
            raise InputError("The stored transform is damaged, or was not written by Umbel.") from None


def _indices(table: Table, rows: np.ndarray | None) -> np.ndarray:
    return np.arange(table.rows) if rows is None else np.arange(table.rows)[rows]


def _write_band(target: np.ndarray, band: list[tuple[Encoding, Column]], rows: np.ndarray) -> None:
    """Neighbouring features are written together: one at a time would touch every row's memory each time."""
    for start in range(0, len(rows), _BAND_ROWS):
        chunk = rows[start : start + _BAND_ROWS]
        block = np.empty((len(band), len(chunk)), np.float32)
        for features, (encoding, column) in zip(block, band, strict=True):
            features[:] = encoding.standardise(column.values[chunk])
        target[start : start + _BAND_ROWS] = block.T
