"""Inference with an ordinary .tflite."""

from math import prod

import numpy as np

from ..protocol.errors import InputError
from .runtime import Graph

# Batches stay small enough that a Pi holds their activations.
_BATCH_ROWS, _BATCH_VALUES = 128, 32_768


class Predictor:
    """Runs a .tflite with one input and one output on any number of rows.

    `rows` is the batch that it starts with, and grows from when given more.
    """

    def __init__(self, content: bytes, name: str = "the model", rows: int = 1) -> None:
        self._content, self._name = content, name
        self._graph, self._asked = load(content, name, rows), rows
        if (count := self._graph.input_count) != 1:
            raise InputError(f"{name} is not a model for inference: it has {count} inputs.")
        self.input_shape, self.input_dtype = self._graph.input(0).shape[1:], self._graph.input(0).dtype

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The model's raw outputs, a row for each row of `x`."""
        x = checked_rows(x, self.input_shape, self._name)
        graph = self._graph_for(len(x))
        with graph.lock:
            size = len(graph.input(0))
            starts = range(0, len(x) or 1, size)
            return np.concatenate([self._run(graph, x[start : start + size]) for start in starts])

    def _run(self, graph: Graph, rows: np.ndarray) -> np.ndarray:
        graph.input(0)[: len(rows)] = rows
        graph.input(0)[len(rows) :] = 0
        invoke(graph, self._name)
        return graph.output(0)[: len(rows)].copy()

    def _graph_for(self, rows: int) -> Graph:
        rows = batch_rows(rows, self.input_shape)
        if rows >= 2 * self._asked:
            self._graph, self._asked = load(self._content, self._name, rows), rows
        return self._graph


def batch_rows(rows: int, shape: tuple[int, ...]) -> int:
    """How many of `rows` inputs of this shape to run at once."""
    return max(1, min(rows, _BATCH_ROWS, _BATCH_VALUES // prod(shape)))


def load(content: bytes, name: str, rows: int = 1) -> Graph:
    try:
        return Graph(content, rows)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"LiteRT cannot load {name}: {error}") from error


def invoke(graph: Graph, name: str) -> None:
    try:
        graph.invoke()
    except RuntimeError as error:  # Such as an id that an embedding does not have.
        raise InputError(f"{name} cannot run on these rows: {error}") from error


def checked_rows(x: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    x = np.asarray(x)
    if x.ndim == 0 or x.shape[1:] != shape:
        raise InputError(f"The rows have shape {x.shape[1:]}, and {name} takes {shape}.")
    if x.dtype.kind not in "biuf":
        raise InputError(f"The rows hold {x.dtype} values, and {name} takes numbers.")
    return x
