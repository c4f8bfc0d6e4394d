"""A table in memory: typed columns, found by name, and the line that each row came from."""

from collections.abc import Iterable

import numpy as np

from ...protocol.errors import InputError, suggest
from ...protocol.names import column_key
from .column import Column, Form
from .kinds import Dialect, Interpreter
from .spellings import Spellings


class Table:
    def __init__(
        self, name: str, lines: np.ndarray, dialect: Dialect, columns: Iterable[Column] = ()
    ) -> None:
        self.name = name
        self.rows = len(lines)
        self.lines = lines
        """The line of the file on which each row starts."""
        self.dialect = dialect
        self._columns: dict[str, Column] = {}
        for column in columns:
            self.add(column)

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self._columns.values()]

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._columns

    def __getitem__(self, name: str) -> Column:
        if (column := self._columns.get(column_key(name))) is None:
            raise InputError(f"{self.name} has no column {name!r}. {suggest(name, self.columns)}")
        return column

    def add(self, column: Column) -> None:
        if column.name in self:
            raise InputError(f"{self.name} has two columns named {column.name!r}. Rename one.")
        if column.kind == "number" and (infinite := np.isinf(column.values)).any():
            raise InputError(
                f"{self.where(int(infinite.argmax()), column.name)}: the number is infinite or too large. "
                "Correct it or leave the cell empty."
            )
        self._columns[column_key(column.name)] = column

    def where(self, row: int, column: str) -> str:
        """The start of an error message about one cell."""
        return f"{self.name}, line {self.lines[row]}, column {column!r}"

    def text(self, name: str) -> list[str]:
        """A column as text, "" where empty. Only a column read as text keeps its exact spelling."""
        column = self[name]
        if column.kind == "text":
            return column.values.tolist()
        if column.kind == "category":
            return np.array(column.categories, object)[column.values].tolist()
        if column.values.dtype.kind in "iu":
            return list(map(str, column.values.tolist()))
        return ["" if cell == "nan" else cell.removesuffix(".0") for cell in map(str, column.values.tolist())]

    def numbers(self, name: str) -> np.ndarray:
        """A column as float64, even if it was read as text. A word or an empty cell is refused."""
        values = self.typed(name, Form("number")).values.astype(np.float64, copy=False)
        self.require_filled(name, ~np.isfinite(values))
        return values

    def require_filled(self, name: str, empty: np.ndarray) -> None:
        if empty.any():
            raise InputError(
                f"{self.where(int(empty.argmax()), self[name].name)}: the cell has no value. "
                "Fill it in or remove the row."
            )

    def typed(self, name: str, form: Form | None = None) -> Column:
        """A column in the given form or, without one, as anything but text."""
        column = self[name]
        if column.kind != "text" and (form is None or form.kind == column.kind):
            return column
        if form and (column.kind, form.kind) == ("boolean", "number"):
            return column
        return self.interpret(column.name, Spellings(self.text(name)), form)

    def interpret(self, name: str, spellings: Spellings, form: Form | None) -> Column:
        return Interpreter(name, spellings, self.dialect, lambda row: self.where(row, name)).column(form)
