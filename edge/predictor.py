"""Inference with an ordinary .tflite."""

from math import prod

import numpy as np

from ..protocol.errors import InputError
from .runtime import Graph

# Batches stay small enough that a Pi holds their activations.
_BATCH_ROWS, _BATCH_VALUES = 128, 32_768


class Predictor:
    """Runs a .tflite with one input and one output on any number of rows."""

    def __init__(self, content: bytes, name: str = "the model") -> None:
        self._content, self._name = content, name
        self._graph = load(content, name)
        if len(self._graph.inputs) != 1:
            raise InputError(f"{name} is not a model for inference: it has {len(self._graph.inputs)} inputs.")
        shape, self.input_dtype = self._graph.inputs[0]
        self.input_shape = shape[1:]
        self._asked = 1

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The model's raw outputs, a row for each row of `x`."""
        x = checked_rows(x, self.input_shape, self._name)
        graph = self._graph_for(len(x))
        shape = graph.inputs[0][0]
        batch = np.zeros(shape, self.input_dtype)
        outputs = []
        for start in range(0, len(x) or 1, len(batch)):
            rows = x[start : start + len(batch)]
            batch[: len(rows)] = rows
            try:
                outputs.append(graph.run([batch])[0][: len(rows)])
            except RuntimeError as error:
                raise InputError(f"{self._name} cannot run on these rows: {error}") from error
        return np.concatenate(outputs)

    def _graph_for(self, rows: int) -> Graph:
        rows = min(rows, _BATCH_ROWS, _BATCH_VALUES // prod(self.input_shape))
        if rows >= 2 * self._asked:
            self._graph, self._asked = load(self._content, self._name, rows), rows
        return self._graph


def load(content: bytes, name: str, rows: int = 1) -> Graph:
    try:
        return Graph(content, rows)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"LiteRT cannot load {name}: {error}") from error


def checked_rows(x: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    x = np.asarray(x)
    if x.ndim == 0 or x.shape[1:] != shape:
        raise InputError(f"The rows have shape {x.shape[1:]}, and {name} takes {shape}.")
    if x.dtype.kind not in "biuf":
        raise InputError(f"The rows hold {x.dtype} values, and {name} takes numbers.")
    return x
