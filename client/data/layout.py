"""Which character separates a file's cells, and which line names its columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice, pairwise
from statistics import mode

from ...protocol.errors import InputError, suggest
from ...protocol.names import column_key
from . import numerals
from .cells import shown
from .lines import Lines, Record, records
from .spellings import readable

DELIMITERS = "\t;|,"
MAX_COLUMNS = 200_000
MAX_TITLE_LINES = 50

_SAMPLE_CHARACTERS = 1 << 15
_SEP_LINE = re.compile(r'"?sep=([^"\w])"?[,;\s]*', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    """One for each cell of a row; "" where the header is empty."""
    line: int
    """The header's first line."""


def find_layout(lines: Lines, expect: Sequence[str]) -> Layout:
    """Try each delimiter on the top of the file, and keep the one that makes the best table of it."""
    sample = lines.block(_SAMPLE_CHARACTERS)
    sample += islice(lines.following(), max(0, 8 - len(sample)))
    delimiters, first = DELIMITERS, 1
    if sample and (declared := _SEP_LINE.fullmatch(sample[0])):
        delimiters, first, sample = declared[1], 2, sample[1:]
    text = "".join(sample)
    wanted = {column_key(name) for name in expect}
    candidates = []
    for delimiter in [each for each in delimiters if each in text] or delimiters[-1]:
        if rows := _first_rows(lines.name, sample, first, delimiter):
            candidates.append(_candidate(rows, delimiter, wanted))
    if not candidates:
        raise InputError(f"{lines.name} is empty: it needs a line of column names, then the rows.")
    _, layout = max(candidates, key=lambda candidate: candidate[0])
    _check(lines.name, layout, expect)
    return layout


def _first_rows(name: str, sample: list[str], first: int, delimiter: str) -> list[Record]:
    rows: list[Record] = []
    with suppress(InputError):  # the sample may end inside quotes; a real fault is met again later
        for row in islice(records(name, sample, first, delimiter, iter(())), 2 * MAX_TITLE_LINES + 2):
            rows.append(row)
    return rows


def _candidate(rows: list[Record], delimiter: str, wanted: set[str]) -> tuple[tuple[float, ...], Layout]:
    """The header is the first row as wide as the body, among those with most of the wanted names."""
    body = [cells for _, cells in rows[len(rows) // 2 :]]
    length = mode(map(len, body))
    width = max(_filled_width(cells) for cells in body if len(cells) == length)
    best = (-1, False), 0
    for index, (_, cells) in enumerate(rows[: MAX_TITLE_LINES + 1]):
        found = len(wanted.intersection(map(column_key, cells))) if wanted else 0
        best = max(best, ((found, _filled_width(cells) >= width), -index))
        if best[0] == (len(wanted), True):
            break
    (found, _), index = best[0], -best[1]
    line, cells = rows[index]
    names = [cell.strip() for cell in cells[: _filled_width(cells)]]
    below = rows[index + 1 :]
    fitting = sum(_filled_width(row) <= len(names) <= len(row) for _, row in below) / max(len(below), 1)
    score = found, len(names) > 1, not _is_data(names), fitting, -line
    return score, Layout(delimiter, names, line)


def _filled_width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _is_data(names: list[str]) -> bool:
    """Numbers are column names only when they count up, as pixels and years do."""
    numbers = list(compress(names, readable(numerals.readings(names[:100]))))
    if not all(number.isdecimal() for number in numbers) or len(numbers) == 1:
        return True
    return any(int(right) != int(left) + 1 for left, right in pairwise(numbers))


def _check(name: str, layout: Layout, expect: Sequence[str]) -> None:
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(f"{name} has {len(layout.names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    named = [column for column in layout.names if column]
    keys = [column_key(column) for column in named]
    present = set(keys)
    absent = [column for column in expect if column_key(column) not in present]
    if len(absent) == len(expect) and _is_data(layout.names):
        lacks = f"has no column {absent[0]!r}" if absent else "has no header"
        raise InputError(
            f"{name} {lacks}: line {layout.line} holds numbers where column names should be. "
            "Put a name for every column above the rows."
        )
    if absent:
        raise InputError(f"{name} has no column {absent[0]!r}. {suggest(absent[0], named)}")
    seen: set[str] = set()
    for column, key in zip(named, keys, strict=True):
        if key in seen:
            raise InputError(
                f"{name}, line {layout.line}: two columns are named {shown(column)}. Rename one."
            )
        seen.add(key)
