"""One column of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Form(NamedTuple):
    """How a column was read, so that another file's can be read the same way."""

    kind: str
    style: str = ""


@dataclass(frozen=True, eq=False)
class Column:
    """`values` depends on `kind`.

    number, boolean, date: floats, NaN where empty. True is 1, and a date is days since 1970.
    category: indices into `categories`, in which "" stands for an empty cell.
    text: str objects, without surrounding spaces.
    """

    name: str
    kind: str
    values: np.ndarray
    categories: Sequence[str] = ()
    style: str = ""
    """For dates, the order of day and month. For numbers, the file's delimiter and decimal mark."""
