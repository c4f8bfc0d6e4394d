"""One pass over a table's rows, a block at a time.

Columns of plain numbers go through NumPy's C parser. A block that it refuses is read cell by cell, which
either names the fault or learns what the next blocks need: the decimal mark, how empty cells are spelt,
and which columns hold more than plain numbers. Those are kept as codes into their distinct spellings and
get their kind once the whole column is known.
"""

import csv
import re
from array import array
from collections.abc import Collection, Sequence
from itertools import groupby

import numpy as np

from ...protocol.errors import InputError
from . import numerals
from .cells import is_missing, shown
from .layout import Layout
from .lines import Lines, Record, split
from .spellings import Spellings

MAX_ROWS = 100_000_000

_FIRST_BLOCK, _BLOCK = 1 << 12, 1 << 19
_BLOCK_A_COLUMN = 1000  # each block costs a little for every column
_MAX_GAP_SPELLINGS = 8


class Scan:
    """Columns are keyed by position. Each is in one of `numbers`, `texts` and `spelt`."""

    def __init__(
        self, layout: Layout, text: Collection[int], spelt: Collection[int], precision: type
    ) -> None:
        self.layout = layout
        self.precision = precision
        self.texts: dict[int, list[str]] = {index: [] for index in text}
        self.spelt = {index: Spellings() for index in spelt if index not in text}
        others = self.texts.keys() | self.spelt.keys()
        self.numbers = {index: bytearray() for index in range(len(layout.names)) if index not in others}
        self.line_numbers = array("q")
        self.mark = ""
        """The decimal mark of the plain numbers, once a cell has proved it."""
        self.complete = True
        """False if a column proved not to be plain after some of its text was already gone."""
        self._gaps: set[str] = set()

    def read(self, lines: Lines) -> None:
        delimiter = self.layout.delimiter
        for _ in range(self.layout.line - 1):
            lines.block(0)
        list(lines.records(lines.block(0), delimiter))  # the header
        size = max(_BLOCK, _BLOCK_A_COLUMN * min(len(self.layout.names), 4000))
        block = lines.block(_FIRST_BLOCK)
        while block:
            if not (self.line_numbers and self._add_quickly(block, lines.number - len(block))):
                self._add_carefully(lines.name, list(lines.records(block, delimiter)))
            if len(self.line_numbers) > MAX_ROWS:
                raise InputError(f"{lines.name} has more than {MAX_ROWS:,} rows, the limit.")
            block = lines.block(size)

    def _add_quickly(self, block: list[str], first: int) -> bool:
        delimiter, width = self.layout.delimiter, len(self.layout.names)
        filler = f'{delimiter} \t"'
        line_numbers = [number for number, line in enumerate(block, first) if line.strip(filler)]
        rows = block if len(line_numbers) == len(block) else [block[at - first] for at in line_numbers]
        if not rows or _spaced_quote("\n".join(rows), delimiter):
            return False
        try:
            last = split(rows[-1], delimiter)
            if last[-1].endswith("\n") or len(last) < width:
                return False
            numbers, words = self._parse(rows, len(last))
        except (ValueError, csv.Error):
            return False
        if any("".join(cells).strip() for index, cells in words.items() if index >= width):
            return False
        for stored, values in zip(self.numbers.values(), numbers, strict=True):
            stored += values.data
        for index, cells in words.items():
            if index < width:
                self._add_words(index, cells)
        self.line_numbers.fromlist(line_numbers)
        return True

    def _parse(self, rows: list[str], width: int) -> tuple[list[np.ndarray], dict[int, list[str]]]:
        """The number columns in order, and the others by position. ValueError if the rows do not fit."""
        runs = [(plain, list(run)) for plain, run in groupby(range(width), self.numbers.__contains__)]
        fields = [(str(run[0]), self.precision if plain else object, (len(run),)) for plain, run in runs]
        respelt = self._respell(rows)
        parsed = self._loadtxt(respelt, np.dtype(fields)).reshape(-1)
        numbers = [values for plain, run in runs if plain for values in parsed[str(run[0])].T.copy()]
        wordy = [index for plain, run in runs if not plain for index in run]
        if not wordy:
            return numbers, {}
        words = np.hstack([parsed[str(run[0])] for plain, run in runs if not plain])
        if respelt is not rows and (changed := [at for at, row in enumerate(rows) if row != respelt[at]]):
            words[changed] = self._loadtxt([rows[at] for at in changed], np.dtype(object), wordy)
        return numbers, dict(zip(wordy, words.T.tolist(), strict=True))

    def _loadtxt(self, rows: list[str], dtype: np.dtype, columns: list[int] | None = None) -> np.ndarray:
        delimiter = self.layout.delimiter
        parsed = np.loadtxt(rows, dtype, None, delimiter, usecols=columns, ndmin=2, quotechar='"')
        if len(parsed) != len(rows):
            raise ValueError("A quoted cell spans lines.")
        return parsed

    def _respell(self, rows: list[str]) -> list[str]:
        """The rows with their numbers as C writes them. This garbles other cells, but moves none."""
        delimiter = self.layout.delimiter
        if not self._gaps and self._plain_points:
            return rows
        fence = f"{delimiter}\n{delimiter}"
        text = f"{delimiter}{fence.join(rows)}{delimiter}"
        for gap in self._gaps:
            text = _fill(text, delimiter, gap)
        return [row[1:-1] for row in self._with_points(text).split("\n")]

    @property
    def _plain_points(self) -> bool:
        """Otherwise 1.234 is, or might yet be, a thousand and more."""
        return self.mark == "." or self.layout.delimiter == ","

    def _with_points(self, text: str) -> str:
        if self._plain_points:
            return text
        return text.replace(".", "!").replace(",", "." if self.mark else ",")

    def _add_carefully(self, name: str, rows: list[Record]) -> None:
        if not rows:
            return
        for line, cells in rows:
            self._check_length(name, line, cells)
        columns = list(zip(*(cells[: len(self.layout.names)] for _, cells in rows), strict=True))
        if not self.mark:
            self.mark = numerals.proven_mark(
                cell for index in self.numbers for cell in columns[index] if self.layout.delimiter not in cell
            )
        for index, cells in enumerate(columns):
            if index in self.numbers:
                try:
                    self.numbers[index] += self._plain_numbers(cells).data
                    continue
                except ValueError:
                    self._stop_parsing(index)
            self._add_words(index, cells)
        self.line_numbers.fromlist([line for line, _ in rows])

    def _check_length(self, name: str, line: int, cells: list[str]) -> None:
        names, delimiter = self.layout.names, self.layout.delimiter
        if len(cells) < len(names):
            raise InputError(
                f"{name}, line {line}: the row ends before column {shown(names[len(cells)])}. "
                f"It has {len(cells)} of the header's {len(names)} cells."
            )
        if extra := "".join(cells[len(names) :]).strip():
            raise InputError(
                f"{name}, line {line}: {shown(extra)} comes after the last column, {shown(names[-1])}. "
                f"Name every column, and put quotes around a cell that holds {delimiter!r}."
            )

    def _plain_numbers(self, cells: Sequence[str]) -> np.ndarray:
        try:
            return self._floats(cells)
        except ValueError:
            gaps = set(filter(is_missing, set(cells)))
            values = self._floats(["nan" if cell in gaps else cell for cell in cells])
        if len(self._gaps) < _MAX_GAP_SPELLINGS:
            self._gaps |= {gap for gap in gaps if "\n" not in gap}
        return values

    def _floats(self, cells: Sequence[str]) -> np.ndarray:
        if "_" in (text := "\0".join(cells)):  # Python would read 1_2 as 12
            raise ValueError("Not a number.")
        with np.errstate(over="ignore"):
            return np.array(self._with_points(text).split("\0"), self.precision)

    def _stop_parsing(self, index: int) -> None:
        earlier = np.frombuffer(self.numbers.pop(index), self.precision)
        self.complete &= bool(np.isnan(earlier).all())
        self.spelt[index] = Spellings([""] * len(earlier))

    def _add_words(self, index: int, cells: Sequence[str]) -> None:
        if index in self.texts:
            self.texts[index] += map(str.strip, cells)
        else:
            self.spelt[index].extend(cells)


def _spaced_quote(text: str, delimiter: str) -> bool:
    """NumPy does not take a quote after a space as the start of a quoted cell."""
    if '"' not in text or ' "' not in text:
        return False
    return re.search(rf'[\n{re.escape(delimiter)}] +"', f"\n{text}") is not None


def _fill(text: str, delimiter: str, gap: str) -> str:
    """Put `nan` in each cell that is spelt `gap`. Every cell has a delimiter on both sides."""
    for spelling in [gap, f'"{gap}"'] if '"' in text else [gap]:
        empty = re.compile(re.escape(f"{delimiter}{spelling}{delimiter}"))  # it searches faster than str does
        for _ in range(2):  # neighbouring cells share a delimiter
            text = f"{delimiter}nan{delimiter}".join(empty.split(text))
    return text
