"""A `Table` with no file behind it."""

import numpy as np

from umbel.client.data import Table
from umbel.client.data.column import Column
from umbel.client.data.kinds import Dialect


def table_of(name, arrays):
    """Strings stay text until something needs their kind."""
    columns = [_from_array(column, np.asarray(values)) for column, values in arrays.items()]
    rows = len(columns[0].values) if columns else 0
    return Table(name, np.arange(2, rows + 2), Dialect(), columns)


def _from_array(name, values):
    if values.dtype.kind in "fiu":
        return Column(name, "number", values)
    if values.dtype.kind == "b":
        return Column(name, "boolean", values.astype(np.float64))
    if values.dtype.kind == "M":
        return Column(name, "date", (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))
    cells = values.astype(str) if values.dtype.kind == "S" else values
    text = ["" if cell is None else str(cell).strip() for cell in cells.ravel().tolist()]
    return Column(name, "text", np.array(text, object).reshape(values.shape))
