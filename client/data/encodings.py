"""How one column becomes features: a standardised number, or one 0/1 feature for each category."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...protocol.errors import InputError
from ...protocol.names import class_key
from .column import Column

CLIP_DEVIATIONS = 8
MAX_CATEGORIES = 100

_SAMPLE = 2048
_FAR = 30


@dataclass(frozen=True)
class Encoding:
    """A number's feature is (clip(value, low, high) - centre) / scale, and an empty cell is `fill`."""

    column: str
    kind: str
    style: str = ""
    centre: float = 0.0
    scale: float = 1.0
    low: float = 0.0
    high: float = 0.0
    fill: float = 0.0
    clipped: int = 0
    categories: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.categories) if self.kind == "category" else 1

    def describe(self) -> list[dict[str, Any]]:
        plain = {"name": self.column, "column": self.column, "kind": self.kind, "category": None}
        plain |= {"centre": self.centre, "scale": self.scale, "fill": self.fill}
        if self.kind != "category":
            return [plain | {"low": self.low, "high": self.high}]
        return [
            plain | {"name": f"{self.column}={category}", "category": category, "low": 0.0, "high": 1.0}
            for category in self.categories
        ]

    def standardise(self, values: np.ndarray) -> np.ndarray:
        features = np.clip(values.astype(np.float64, copy=False), self.low, self.high)
        features -= self.centre
        features /= self.scale
        features[np.isnan(features)] = (self.fill - self.centre) / self.scale
        return features

    def positions(self, column: Column) -> np.ndarray:
        """For each of the column's categories, which feature it sets, or -1."""
        known = {class_key(category): position for position, category in enumerate(self.categories)}
        return np.array([known.get(class_key(category), -1) for category in column.categories], np.intp)


def fit_categories(column: Column, rows: np.ndarray) -> Encoding:
    """Keep every category or, of very many, the commonest that occur more than once."""
    counts = np.bincount(column.values[rows], minlength=len(column.categories))
    seen = np.flatnonzero(counts)
    if len(seen) > MAX_CATEGORIES:
        seen = np.flatnonzero(counts > 1)
    ranked = sorted(seen.tolist(), key=lambda code: (-counts[code], class_key(column.categories[code])))
    kept = [column.categories[code] for code in ranked[:MAX_CATEGORIES]]
    return Encoding(column.name, "category", categories=sorted(kept, key=class_key))


def fit_numbers(column: Column, rows: np.ndarray, table_name: str) -> Encoding:
    values = column.values[rows].astype(np.float64, copy=False)
    fill = None
    if (empty := np.isnan(values)).all():  # even its kind is unknown
        return Encoding(column.name, "category")
    if empty.any():
        filled = values[~empty]
        if filled.min() == filled.max():  # a flag, ticked or left empty, which the mean would erase
            fill = 1.0 if filled[0] == 0 else 0.0
        values = filled if fill is None else np.where(empty, fill, values)
    least, most = float(values.min()), float(values.max())
    if least == most:  # nothing can be learnt from it, so it is 0 whatever later files hold
        return Encoding(column.name, column.kind, column.style, least, 1.0, least, least, least)
    with np.errstate(all="ignore"):
        low, high = _fences(values)
        usual = values if low <= least and most <= high else values[(low <= values) & (values <= high)]
        centre, scale = float(usual.mean()), float(usual.std())
    low, high = centre - CLIP_DEVIATIONS * scale, centre + CLIP_DEVIATIONS * scale
    if not (scale > 0 and np.isfinite(high - low)):
        raise InputError(
            f"{table_name}, column {column.name!r}: the numbers are too large or too small to standardise. "
            "Change their unit."
        )
    clipped = 0 if low <= least and most <= high else int(((values < low) | (values > high)).sum())
    fill = centre if fill is None else min(max(fill, low), high)
    return Encoding(column.name, column.kind, column.style, centre, scale, low, high, fill, clipped)


def _fences(values: np.ndarray) -> tuple[float, float]:
    """Beyond these a value is left out of the mean and deviation, where it would squash the rest.

    The spread counts only values that differ from the median, so a mostly zero column keeps the others.
    """
    sample = values[:: len(values) // _SAMPLE + 1]
    median = _quantile(sample, 0.5)
    differing = sample[sample != median]
    if len(differing) < 50:
        differing = values[values != median]
    reach = _FAR * _quantile(np.abs(differing - median), 0.9)
    return median - reach, median + reach


def _quantile(values: np.ndarray, share: float) -> float:
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
