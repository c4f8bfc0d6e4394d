"""A text file as numbered lines, a block at a time, and lines as rows of cells."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TextIO

from ...protocol.errors import InputError

MAX_FILE_BYTES = 16 << 30
MAX_LINE_CHARACTERS = 8 << 20

Record = tuple[int, list[str]]
"""The number of a row's first line, and its cells."""


class Lines:
    def __init__(self, name: str, file: TextIO) -> None:
        self.name = name
        self.number = 1
        """Of the next line to be read."""
        self._file = file

    def block(self, characters: int) -> list[str]:
        """Whole lines of about that many characters, or one line for 0. Empty at the end of the file."""
        start, rest = self._file.read(characters), self._file.readline(MAX_LINE_CHARACTERS)
        if len(rest) == MAX_LINE_CHARACTERS:
            raise InputError(f"{self.name} has a line of over {MAX_LINE_CHARACTERS:,} characters, the limit.")
        text = start + rest
        if "\0" in text:
            raise _not_text(self.name)
        lines = text.split("\n")
        if not lines[-1]:
            lines.pop()
        self.number += len(lines)
        return lines

    def following(self) -> Iterator[str]:
        while line := self.block(0):
            yield line[0]

    def records(self, block: list[str], delimiter: str) -> Iterator[Record]:
        """The rows of the block just read. Reads on if it ends inside a quoted cell."""
        return records(self.name, block, self.number - len(block), delimiter, self.following())


@contextmanager
def open_lines(path: Path) -> Iterator[Lines]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than {MAX_FILE_BYTES >> 30} GiB, the limit for a table.")
        if not path.is_file():
            raise InputError(f"{path} is a folder or a pipe. A table must be a CSV file.")
        with path.open(encoding="utf-8-sig") as file:
            yield Lines(str(path), file)
    except UnicodeDecodeError:
        raise _not_text(str(path)) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def records(
    name: str, block: list[str], number: int, delimiter: str, more: Iterator[str]
) -> Iterator[Record]:
    """The rows that start in `block`, whose first line has that number, without the blank ones."""
    lines = iter(block)
    for line in lines:
        try:
            cells, length = split(line, delimiter), 1
            if cells[-1].endswith("\n"):
                ended = (f"{part}\n" for part in chain([line], lines, more))
                reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
                cells, length = next(reader), reader.line_num
        except csv.Error:
            raise InputError(
                f'{name}, line {number}: a cell opens with " and is not closed, or is longer than '
                f'{csv.field_size_limit():,} characters. Inside a quoted cell, write " as "".'
            ) from None
        if any(map(str.strip, cells)):
            yield number, cells
        number += length


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line. The last ends in a line break if its quote is still open."""
    if '"' not in line:
        return line.split(delimiter)
    return next(csv.reader([f"{line}\n"], delimiter=delimiter, skipinitialspace=True))


def _not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not UTF-8 text: it has another encoding, or is a workbook or another binary file. "
        'Save it as "CSV UTF-8".'
    )
