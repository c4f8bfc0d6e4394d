"""What a column of text holds: numbers, booleans, dates or categories."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import NoReturn

import numpy as np

from ...protocol.errors import InputError
from ...protocol.names import class_key
from . import dates, numerals
from .cells import BOOLEANS, MISSING, shown
from .column import Column, Form
from .spellings import Readings, Spellings, proofs, readable

_NOUNS = {"number": "a number", "date": "a date", "boolean": "true or false"}
_SAMPLE = 200

_FEW_CATEGORIES = 20
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]{0,20}\s?((?:[^\W\d]|[°/²³\"'])[^\d\s]{0,9})")
_LIKE_A_DATE = re.compile(
    r"(?:\D{2,12} )?(?:\d\d?\.?[-/ ](?:de )?[^\W\d]{3,10}\.?[-/ ](?:de )?\d\d(?:\d\d)?"
    r"|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{4}[-/.]\d\d?[-/.]\d\d?)(?:,?[ T]\d\d?[:.h]\d\d.{0,30})?"
)


@dataclass(frozen=True)
class Dialect:
    """What the rest of a file says about a cell such as 1,234."""

    delimiter: str = ","
    mark: str = ""


class Interpreter:
    """Reads each distinct spelling once. `where` names the place of a row, for errors."""

    def __init__(
        self, name: str, spellings: Spellings, dialect: Dialect, where: Callable[[int], str]
    ) -> None:
        self._name, self._dialect, self._where = name, dialect, where
        self._codes = spellings.codes
        distinct = list(map(str.strip, spellings.distinct))
        self._filled = ~np.fromiter(map(MISSING.__contains__, map(str.lower, distinct)), bool, len(distinct))
        self._cells = list(compress(distinct, self._filled.tolist()))
        """The spellings that are not empty. Every index below is into these."""

    def column(self, form: Form | None = None) -> Column:
        """The column in the given form, or in the one that its cells suggest."""
        form = form or Form(self._kind())
        if form.kind == "category":
            return self._categories()
        read = {"number": self._numbers, "date": self._dates, "boolean": self._booleans}[form.kind]
        values, style = read(form.style)
        by_code = np.full(len(self._filled), np.nan)
        by_code[self._filled] = values
        return Column(self._name, form.kind, by_code[self._codes], style=style)

    def _kind(self) -> str:
        """Mostly numbers means numbers, so that a stray word is refused rather than made a category."""
        if self._are_booleans():
            return "boolean"
        if not self._cells:
            return "number"
        counts = np.bincount(self._codes)[self._filled]
        spread = np.arange(0, len(counts), len(counts) // (2 * _SAMPLE) + 1)
        sample = np.union1d(np.argsort(-counts, kind="stable")[:_SAMPLE], spread)
        cells = [self._cells[at] for at in sample]
        for kind, readings in (("number", numerals.readings), ("date", dates.readings)):
            fits = readable(readings(cells))
            if fits.mean() > 0.5 or 2 * counts[sample][fits].sum() >= counts[sample].sum():
                return kind
        if len(cells) > _FEW_CATEGORIES:
            self._refuse_lookalikes({int(at): cell for at, cell in zip(sample, cells, strict=True)})
        return "category"

    def _are_booleans(self) -> bool:
        """T and Y in one column are two codes, not two ways of saying yes."""
        words = set(map(class_key, self._cells)) if len(self._cells) < 100 else {""}
        letters = {word for word in words if len(word) == 1 and word.isalpha()}
        one_pair = letters <= {"t", "f"} or letters <= {"y", "n"}
        return one_pair and words <= BOOLEANS.keys() and any(map(str.isalpha, words))

    def _refuse_lookalikes(self, sample: dict[int, str]) -> None:
        """Amounts and dates that cannot be read would make hundreds of useless categories."""
        units = {at: match[1] for at, cell in sample.items() if (match := _WITH_UNIT.fullmatch(cell))}
        if 2 * len(units) > len(sample) and len(set(units.values())) <= 3:
            self._refuse(
                min(units),
                "is a number with a unit. Move the unit to the column's name. "
                "If the column holds categories, start each with a letter.",
            )
        dated = [at for at, cell in sample.items() if _LIKE_A_DATE.fullmatch(cell)]
        if 2 * len(dated) > len(sample):
            unread = ~readable(dates.readings([sample[at] for at in dated]))
            self._refuse(
                dated[unread.argmax()], "is not a date that Umbel can read. Write dates as YYYY-MM-DD."
            )

    def _categories(self) -> Column:
        cells = np.full(len(self._filled), "", object)
        cells[self._filled] = self._cells
        merged = Spellings(list(map(class_key, cells))).codes
        first_spellings = cells[np.unique(merged, return_index=True)[1]]
        return Column(self._name, "category", merged[self._codes], first_spellings.tolist())

    def _booleans(self, _: str) -> tuple[np.ndarray, str]:
        values = np.array([BOOLEANS.get(class_key(cell), np.nan) for cell in self._cells])
        self._require(~np.isnan(values), "boolean")
        return values, ""

    def _numbers(self, trained: str) -> tuple[np.ndarray, str]:
        if self._are_booleans():  # where training had 1 and 0
            return self._booleans("")
        found = numerals.readings(self._cells)
        self._require(readable(found), "number")
        delimiter = self._dialect.delimiter
        mark = _proven(found) or self._dialect.mark or (trained[1:] if trained[:1] == delimiter else "")
        if not mark and (unclear := _unclear(found)):
            if delimiter == ";" or any("," in self._cells[at] for at in unclear):
                low, high = sorted((values[unclear[0]] for values in found.values()), key=abs)
                self._refuse(
                    unclear[0],
                    f"could be {low:g} or {high:g}, and nothing else in the file says which. "
                    "Save the numbers without thousands separators, or with one more decimal place.",
                )
            mark = "."
        return self._choose(found, mark or ".", "decimal mark"), mark and delimiter + mark

    def _dates(self, trained: str) -> tuple[np.ndarray, str]:
        found = dates.readings(self._cells)
        self._require(readable(found), "date")
        if (short := np.fmax(*found.values()) == dates.UNCLEAR_CENTURY).any():
            self._refuse(int(short.argmax()), "could be in the 1900s or the 2000s. Write years in full.")
        order = _proven(found) or trained
        if not order and (unclear := _unclear(found)):
            order = dates.customary_order(self._cells[unclear[0]]) or self._refuse(
                unclear[0],
                "could have the day or the month first, and no date in the column says which. "
                "Write dates as YYYY-MM-DD.",
            )
        return self._choose(found, order or dates.DAY_FIRST, "order of day and month"), order

    def _choose(self, found: Readings, style: str, what: str) -> np.ndarray:
        if (other := np.isnan(found[style])).any():
            self._refuse(
                int(other.argmax()),
                f"does not have the column's {what} ({style}). Write all its cells alike.",
            )
        return found[style]

    def _require(self, fits: np.ndarray, kind: str) -> None:
        if not fits.all():
            self._refuse(
                int(fits.argmin()),
                f"is not {_NOUNS[kind]}, in a column of {kind}s. Correct it or leave the cell empty. "
                "If the column holds categories, start each with a letter.",
            )

    def _refuse(self, at: int, complaint: str) -> NoReturn:
        row = int(np.argmax(self._codes == np.flatnonzero(self._filled)[at]))
        raise InputError(f"{self._where(row)}: {shown(self._cells[at])} {complaint}")


def _proven(found: Readings) -> str:
    return next(iter(proofs(found)), "")


def _unclear(found: Readings) -> list[int]:
    """The cells that have two values."""
    return np.flatnonzero(np.fmin(*found.values()) < np.fmax(*found.values())).tolist()
