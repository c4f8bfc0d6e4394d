"""Training on LiteRT, without TensorFlow.

The exported graph maps (weights, x, y, each row's share of the loss[, noise]) to (the gradient followed by
the new moving state, the model's outputs). It has a fixed number of rows, so a larger batch is run in parts
and a smaller one is padded with rows whose share is 0.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from ..protocol.errors import InputError
from ..protocol.model_file import ModelFile
from .optimizer import Optimizer
from .predictor import Predictor, batch_rows, checked_rows, invoke, load
from .score import Score, predictions, score

_WEIGHTS, _X, _Y, _SHARES, _NOISE = range(5)
_VECTOR, _OUTPUTS = range(2)


class Trainer:
    """Trains a file from `umbel export`. It keeps nothing between calls, so many devices can share one.

    `weights` is a flat float32 vector, starting from `model.initial`, and is never changed in place. `y`
    holds a class index a row for the categorical loss, and `model.outputs` numbers a row for the others.
    """

    def __init__(self, model: ModelFile | str | PathLike[str] | bytes) -> None:
        if isinstance(model, bytes):
            model = ModelFile(model)
        elif not isinstance(model, ModelFile):
            model = ModelFile(Path(model).read_bytes(), str(model))
        self.model = model
        self._graph = load(model.content, model.name)

    def fit(
        self,
        weights: np.ndarray,
        x: np.ndarray,
        y: np.ndarray,
        steps: int,
        batch_size: int,
        optimizer: Optimizer,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, Score]:
        """The weights after `steps` steps, and the score of the batches on the way."""
        if steps < 1:
            raise InputError(f"steps must be at least 1, not {steps}.")
        x, y = self._examples(x, y)
        batches = list(islice(_batches(len(x), batch_size, steps, rng), steps))
        # The weights stay in the graph between steps: for a dense model, copies cost as much as arithmetic.
        with self._holding(weights):
            outputs = [self._step(x, y, rows, optimizer, rng) for rows in batches]
            weights = self._graph.input(_WEIGHTS).copy()
        return weights, score(self.model, np.concatenate(outputs), y[np.concatenate(batches)])

    def gradient(
        self, weights: np.ndarray, x: np.ndarray, y: np.ndarray, batch_size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Score]:
        """One drawn batch's gradient for the trainable weights, followed by the new moving state."""
        x, y = self._examples(x, y)
        rows = next(_batches(len(x), batch_size, 1, rng))
        with self._holding(weights):
            outputs = self._batch(x, y, rows, rng)
            vector = self._graph.output(_VECTOR).copy()
        return vector, score(self.model, outputs, y[rows])

    def evaluate(self, weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> Score:
        x, y = self._examples(x, y)
        return score(self.model, self._outputs(weights, x), y)

    def predict(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Probabilities from a classifier, values from a regression."""
        return predictions(self._outputs(weights, self._rows(x)), self.model.loss, self.model.logits)

    def _outputs(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        model, rows = self.model, batch_rows(len(x), self.model.input_shape)
        return Predictor(model.inference(weights), model.name, rows).predict(x)

    @contextmanager
    def _holding(self, weights: np.ndarray) -> Iterator[None]:
        with self._graph.lock, np.errstate(all="ignore"):  # Divergence shows in the score.
            self._graph.input(_WEIGHTS)[:] = self.model.checked(weights)
            yield

    def _step(
        self, x: np.ndarray, y: np.ndarray, rows: np.ndarray, optimizer: Optimizer, rng: np.random.Generator
    ) -> np.ndarray:
        outputs = self._batch(x, y, rows, rng)
        weights, vector = self._graph.input(_WEIGHTS), self._graph.output(_VECTOR)
        trainable = self.model.trainable
        optimizer.step(weights, vector[:trainable], overwrite=True)
        weights[trainable:] = vector[trainable:]
        return outputs

    def _batch(self, x: np.ndarray, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The model's outputs for these rows. Their gradient and new state are left in the graph."""
        parts = -(-len(rows) // self.model.batch_size)
        if parts == 1:
            return self._run(x, y, rows, rng)
        total, outputs = np.zeros_like(self.model.initial), []
        # Even parts, because batch norm takes its statistics from each part alone.
        for part in np.array_split(rows, parts):
            outputs.append(self._run(x, y, part, rng))
            total += self._graph.output(_VECTOR) * (len(part) / len(rows))
        self._graph.output(_VECTOR)[:] = total
        return np.concatenate(outputs)

    def _run(self, x: np.ndarray, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        model, graph, count = self.model, self._graph, len(rows)
        graph.input(_SHARES).fill(1 / count)
        if count < model.batch_size:
            graph.input(_SHARES)[count:] = 0
            rows = rows.take(np.arange(model.batch_size), mode="wrap")
        if x.dtype == model.input_dtype and x.flags.c_contiguous:
            x.take(rows, 0, graph.input(_X), "clip")  # the only mode that needs no copy in between
        else:
            graph.input(_X)[:] = x[rows]
        graph.input(_Y)[:] = y[rows]
        if model.noise:
            graph.input(_NOISE)[:] = rng.random(model.noise, np.float32)
        invoke(graph, model.name)
        return graph.output(_OUTPUTS)[:count].copy()

    def _rows(self, x: np.ndarray) -> np.ndarray:
        model = self.model
        x = checked_rows(x, model.input_shape, model.name)
        if model.input_limit is not None and x.size and not 0 <= x.min() <= x.max() < model.input_limit:
            raise InputError(f"The rows hold ids outside the vocabulary, 0 to {model.input_limit - 1}.")
        return x

    def _examples(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model, x, y = self.model, self._rows(x), np.asarray(y)
        if not len(x):
            raise InputError("There are no rows to train or evaluate on.")
        if y.ndim == 1 and model.loss != "categorical":
            y = y[:, None]
        shape = (len(x),) if model.loss == "categorical" else (len(x), model.outputs)
        if y.shape != shape or y.dtype.kind not in "biuf":
            raise InputError(
                f"The labels must be numbers of shape {shape}, not {y.dtype} of shape {y.shape}."
            )
        if model.loss == "binary" and not 0 <= y.min() <= y.max() <= 1:
            raise InputError("The labels of a binary model must be from 0 to 1.")
        if model.loss != "categorical":
            return x, y.astype(np.float32, copy=False)
        if not 0 <= y.min() <= y.max() < model.outputs or (y.dtype.kind == "f" and (y % 1).any()):
            raise InputError(f"The labels must be whole numbers from 0 to {model.outputs - 1}.")
        return x, y.astype(np.int32, copy=False)


def _batches(rows: int, batch_size: int, wanted: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Row numbers in shuffled passes over the data, drawing no more of a pass than `wanted` batches need."""
    if batch_size < 1:
        raise InputError(f"batch_size must be at least 1, not {batch_size}.")
    size = min(batch_size, rows)
    while True:
        # NumPy's choice is int64, and a 32-bit Pi indexes with int32.
        yield from rng.choice(rows, (min(wanted, rows // size), size), replace=False).astype(np.intp)
