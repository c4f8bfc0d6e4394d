"""Users' files in, arrays out, and predictions back to a file. Needs NumPy alone, and Pillow for images."""

from ...protocol.names import class_key
from .examples import Examples
from .identifiers import ids
from .loading import load_examples
from .predictions import prediction_columns, write_predictions
from .reader import read_table
from .table import Column, Table
from .transform import Transform

__all__ = [
    "Column",
    "Examples",
    "Table",
    "Transform",
    "class_key",
    "ids",
    "load_examples",
    "prediction_columns",
    "read_table",
    "write_predictions",
]
