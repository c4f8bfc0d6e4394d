"""What a column of text holds: numbers, booleans, dates or categories."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from ...protocol.errors import InputError
from . import dates, numerals
from .cells import BOOLEANS, class_key, is_missing, shown
from .column import Column, Form
from .scan import Spellings

_NOUNS = {"number": "a number", "date": "a date", "boolean": "true or false"}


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
        self._distinct = spellings.distinct
        self._filled = {code: cell for code, cell in enumerate(self._distinct) if not is_missing(cell)}

    def column(self, form: Form | None = None) -> Column:
        """The column in the given form, or in the one that its cells suggest."""
        form = form or Form(self._kind())
        if form.kind == "category":
            return self._categories()
        read = {"number": self._numbers, "date": self._dates, "boolean": self._booleans}[form.kind]
        values, style = read(form.style)
        by_code = np.full(len(self._distinct), np.nan)
        by_code[list(self._filled)] = values
        return Column(self._name, form.kind, by_code[self._codes], style=style)

    def _kind(self) -> str:
        """Mostly numbers means numbers, so that a stray word is refused rather than made a category."""
        codes = list(self._filled)
        words = {class_key(cell) for cell in self._filled.values()} if len(codes) < 100 else {""}
        if words <= BOOLEANS.keys() and any(map(str.isalpha, words)):
            return "boolean"
        if not codes:
            return "number"
        counts = np.bincount(self._codes)[codes]
        sample = np.argsort(-counts, kind="stable")[:200] if len(codes) > 400 else np.arange(len(codes))
        sample = np.union1d(sample, np.arange(0, len(codes), len(codes) // 400 + 1))
        for kind, readings in (("number", numerals.readings), ("date", dates.readings)):
            fits = np.array([bool(readings(self._filled[codes[at]])) for at in sample])
            if fits.mean() > 0.5 or 2 * counts[sample][fits].sum() >= counts[sample].sum():
                return kind
        return "category"

    def _categories(self) -> Column:
        first_spellings: dict[str, tuple[int, str]] = {}
        merged = np.empty(len(self._distinct), np.int32)
        for code, cell in enumerate(self._distinct):
            cell = cell.strip() if code in self._filled else ""
            merged[code] = first_spellings.setdefault(class_key(cell), (len(first_spellings), cell))[0]
        return Column(
            self._name, "category", merged[self._codes], [cell for _, cell in first_spellings.values()]
        )

    def _booleans(self, _: str) -> tuple[list[float], str]:
        for code, cell in self._filled.items():
            if class_key(cell) not in BOOLEANS:
                self._refuse_word(code, "boolean")
        return [BOOLEANS[class_key(cell)] for cell in self._filled.values()], ""

    def _numbers(self, trained: str) -> tuple[list[float], str]:
        found = self._readings(numerals.readings, "number")
        delimiter = self._dialect.delimiter
        mark = self._proven(found) or self._dialect.mark or (trained[1:] if trained[:1] == delimiter else "")
        if not mark and (unclear := _unclear(found)):
            if delimiter == ";" or any("," in self._filled[code] for code in unclear):
                low, high = sorted(found[unclear[0]].values(), key=abs)
                self._refuse(
                    unclear[0],
                    f"could be {low:g} or {high:g}, and nothing else in the file says which. "
                    "Save the numbers without thousands separators, or with one more decimal place.",
                )
            mark = "."
        return self._choose(found, mark or ".", "decimal mark"), mark and delimiter + mark

    def _dates(self, trained: str) -> tuple[list[float], str]:
        found = self._readings(dates.readings, "date")
        order = trained or self._proven(found)
        if not order and (unclear := _unclear(found)):
            order = dates.customary_order(self._filled[unclear[0]]) or self._refuse(
                unclear[0],
                "could have the day or the month first, and no date in the column says which. "
                "Write dates as YYYY-MM-DD.",
            )
        return self._choose(found, order or dates.DAY_FIRST, "order of day and month"), order

    def _readings(self, read: Callable[[str], dict[str, float]], kind: str) -> dict[int, dict[str, float]]:
        return {code: read(cell) or self._refuse_word(code, kind) for code, cell in self._filled.items()}

    def _proven(self, found: dict[int, dict[str, float]]) -> str:
        return next((style for ways in found.values() if len(ways) == 1 for style in ways), "")

    def _choose(self, found: dict[int, dict[str, float]], style: str, what: str) -> list[float]:
        for code, ways in found.items():
            if style not in ways:
                self._refuse(code, f"does not have the column's {what} ({style}). Write all its cells alike.")
        return [ways[style] for ways in found.values()]

    def _refuse_word(self, code: int, kind: str) -> NoReturn:
        self._refuse(
            code,
            f"is not {_NOUNS[kind]}, in a column of {kind}s. Correct it or leave the cell empty. "
            "If the column holds categories, start each with a letter.",
        )

    def _refuse(self, code: int, complaint: str) -> NoReturn:
        row = int(np.argmax(self._codes == code))
        raise InputError(f"{self._where(row)}: {shown(self._distinct[code].strip())} {complaint}")


def _unclear(found: dict[int, dict[str, float]]) -> list[int]:
    return [code for code, ways in found.items() if len(set(ways.values())) > 1]
