"""The one table reader."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...protocol.errors import InputError
from ...protocol.names import column_key
from . import numerals
from .cells import shown
from .column import Column, Form
from .kinds import Dialect
from .layout import Layout, find_layout
from .lines import open_lines
from .scan import Scan
from .spellings import readable
from .table import Table


def read_table(
    path: str | Path,
    text: Collection[str] = (),
    expect: Sequence[str] = (),
    *,
    forms: Mapping[str, Form | None] | None = None,
    precision: type = np.float64,
) -> Table:
    """Read a CSV file. Columns in `text` stay text, and those in `expect` must exist.

    With `forms`, only those columns and `text` are read, each in its form if it has one.
    """
    path = Path(path)
    with open_lines(path) as lines:
        layout = find_layout(lines, expect)
    keys = [column_key(name) for name in layout.names]
    text_keys = set(map(column_key, text))
    texts = {index for index, key in enumerate(keys) if key and key in text_keys}
    form_of = {column_key(name): form for name, form in (forms or {}).items()}
    wanted = {
        index: form_of.get(key)
        for index, key in enumerate(keys)
        if key and (forms is None or key in form_of or index in texts)
    }
    spelt = {index for index, form in wanted.items() if form and not _may_be_plain(form)}
    spelt |= {index for index, key in enumerate(keys) if not key}
    scan = _scan(path, layout, texts, spelt, precision)
    table = Table(str(path), np.frombuffer(scan.line_numbers, np.int64), _dialect(scan))
    _check_unnamed(table, scan)
    for index, form in wanted.items():
        table.add(_column(table, scan, index, form))
    return table


def _may_be_plain(form: Form) -> bool:
    """Not if training had decimal commas between commas, where 1.234 only looks plain."""
    return form.kind == "number" and form.style != ",,"


def _scan(path: Path, layout: Layout, text: Collection[int], spelt: Collection[int], precision: type) -> Scan:
    while True:  # a second pass knows every column that is not plain
        scan = Scan(layout, text, spelt, precision)
        with open_lines(path) as lines:
            scan.read(lines)
        if scan.numbers and layout.delimiter == "," and _commas_in_doubt(scan):
            spelt = range(len(layout.names))
        elif scan.complete:
            return scan
        else:
            spelt = set(scan.spelt)


def _dialect(scan: Scan) -> Dialect:
    return Dialect(scan.layout.delimiter, scan.mark or numerals.proven_mark(_sample(scan)))


def _commas_in_doubt(scan: Scan) -> bool:
    """Then plain numbers' spelling matters: 2.5 settles "1,234", and "0,5" makes 1.234 a thousand."""
    if _dialect(scan).mark == ".":
        return False
    return bool(readable(numerals.readings([cell for cell in _sample(scan) if "," in cell])).any())


def _sample(scan: Scan) -> Iterator[str]:
    return (cell.strip() for spellings in scan.spelt.values() for cell in spellings.distinct[:1000])


def _column(table: Table, scan: Scan, index: int, form: Form | None) -> Column:
    name = scan.layout.names[index]
    if index in scan.texts:
        return Column(name, "text", np.array(scan.texts.pop(index), object))
    if index in scan.numbers:
        values = np.frombuffer(scan.numbers[index], scan.precision)
        return Column(name, "number", values, style=scan.mark and scan.layout.delimiter + scan.mark)
    return table.interpret(name, scan.spelt.pop(index), form)


def _check_unnamed(table: Table, scan: Scan) -> None:
    """A column without a name must be empty, or be the row numbers that pandas and R write first."""
    for index, spellings in scan.spelt.items():
        if scan.layout.names[index]:
            continue
        for code, cell in enumerate(spellings.distinct):
            if cell.strip() and not (index == 0 and cell.strip().isdecimal()):
                line = table.lines[np.argmax(spellings.codes == code)]
                raise InputError(
                    f"{table.name}, line {line}: {shown(cell)} is in column {index + 1}, which has no name "
                    f"on line {scan.layout.line}. Name the column or remove it."
                )
