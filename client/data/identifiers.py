"""The ids by which parties match their rows."""

import re

from ...protocol.errors import InputError
from .cells import shown
from .table import Table

# A spreadsheet always writes the plus sign, so a hexadecimal id such as 12e45 passes.
_MANGLED = re.compile(r"^-?\d(?:[.,]\d+)?[eE]\+\d+$", re.MULTILINE)
_EMPTY = ("", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None")


def ids(table: Table, column: str) -> list[str]:
    """The column as text, one distinct id a row. Read the table with `text=[column]`."""
    found = table.text(column)
    name = table[column].name
    distinct = set(found)
    if empty := [found.index(spelling) for spelling in _EMPTY if spelling in distinct]:
        raise InputError(f"{table.where(min(empty), name)}: the id is empty. Fill it in or remove the row.")
    joined = "\n".join(found)
    if "+" in joined and (match := _MANGLED.search(joined)) and match[0] in distinct:
        raise InputError(
            f"{table.where(found.index(match[0]), name)}: the id {shown(match[0])} was rounded by a "
            "spreadsheet, which took it for a number. Export the file again with the column formatted as text."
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
