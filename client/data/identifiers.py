"""The ids by which parties match their rows."""

import re
import unicodedata

from ...protocol.errors import InputError
from ...protocol.names import class_key
from .cells import shown
from .table import Table

# A spreadsheet always writes the plus sign, so a hexadecimal id such as 12e45 passes.
_MANGLED = re.compile(r"^-?\d(?:[.,]\d+)?[eE]\+\d+$", re.MULTILINE)
_KEPT_AS_TEXT = re.compile(r'="(.*)"')  # how exports stop a spreadsheet from dropping zeros
_TOTALS = ("total", "totals", "total:", "grand total", "sum")
_EMPTY = ("", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None")


def ids(table: Table, column: str) -> list[str]:
    """The column as text, one distinct id a row. Read the table with `text=[column]`."""
    found = table.text(column)
    name = table[column].name
    joined = "\n".join(found)
    if not joined.isascii() or '="' in joined:
        found = [_plain(value) for value in found]
    if found and class_key(found[-1]) in _TOTALS:
        raise InputError(
            f"{table.where(len(found) - 1, name)}: {shown(found[-1])} is not an id. Remove the totals."
        )
    distinct = set(found)
    if empty := [found.index(spelling) for spelling in _EMPTY if spelling in distinct]:
        raise InputError(f"{table.where(min(empty), name)}: the id is empty. Fill it in or remove the row.")
    if "+" in joined and (match := _MANGLED.search(joined)) and match[0] in distinct:
        raise InputError(
            f"{table.where(found.index(match[0]), name)}: the id {shown(match[0])} was rounded by a "
            "spreadsheet, which took it for a number. Export it again with the column formatted as text."
        )
    if len(distinct) < len(found):
        first_rows: dict[str, int] = {}
        for row, value in enumerate(found):
            if (first := first_rows.setdefault(value, row)) != row:
                raise InputError(
                    f"{table.name}: the id {shown(value)} is on line {table.lines[first]} and again on line "
                    f"{table.lines[row]}. Each row needs its own id in column {name!r}."
                )
    return found


def _plain(value: str) -> str:
    """Systems differ in whether é is one character or two."""
    return unicodedata.normalize("NFC", match[1] if (match := _KEPT_AS_TEXT.fullmatch(value)) else value)
