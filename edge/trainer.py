"""Training on LiteRT, without TensorFlow.

The exported graph maps (weights, x, y, each row's share of the loss[, noise]) to (the gradient followed by
the new moving state, the model's outputs). It has a fixed number of rows, so a larger batch is run in parts
and a smaller one is padded with rows whose share is 0.
"""

from collections.abc import Iterator
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from ..protocol.errors import InputError
from ..protocol.model_file import ModelFile
from .optimizer import Optimizer
from .predictor import Predictor, checked_rows, load
from .score import Score, predictions, score


class Trainer:
    """Trains a file from `umbel export`. It keeps nothing between calls, so many devices can share one.

    `weights` is a flat float32 vector, starting from `model.initial`, and is never changed in place. `y` holds
    a class index a row for the categorical loss, and `model.outputs` numbers a row for the others.
    """

    def __init__(self, model: ModelFile | str | PathLike[str] | bytes) -> None:
        if isinstance(model, bytes):
            model = ModelFile(model)
        elif not isinstance(model, ModelFile):
            model = ModelFile(Path(model).read_bytes(), str(model))
        self.model = model
        self._graph = load(model.content, model.name)
        self._even_shares = np.full(model.batch_size, 1 / model.batch_size, np.float32)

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
        weights, trainable = self.model.checked(weights).copy(), self.model.trainable
        seen, outputs = [], []
        with np.errstate(all="ignore"):  # Divergence shows in the score.
            for rows in islice(_batches(len(x), batch_size, steps, rng), steps):
                vector, output = self._batch(weights, x, y, rows, rng)
                optimizer.step(weights, vector[:trainable])
                weights[trainable:] = vector[trainable:]
                seen.append(rows)
                outputs.append(output)
        return weights, score(self.model, np.concatenate(outputs), y[np.concatenate(seen)])

    def gradient(
        self, weights: np.ndarray, x: np.ndarray, y: np.ndarray, batch_size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Score]:
        """One drawn batch's gradient for the trainable weights, followed by the new moving state."""
        x, y = self._examples(x, y)
        rows = next(_batches(len(x), batch_size, 1, rng))
        with np.errstate(all="ignore"):
            vector, outputs = self._batch(self.model.checked(weights), x, y, rows, rng)
        return vector, score(self.model, outputs, y[rows])

    def evaluate(self, weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> Score:
        x, y = self._examples(x, y)
        return score(self.model, self._outputs(weights, x), y)

    def predict(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Probabilities from a classifier, values from a regression."""
        return predictions(self.model, self._outputs(weights, self._rows(x)))

    def _outputs(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        return Predictor(self.model.inference(weights), self.model.name).predict(x)

    def _batch(
        self, weights: np.ndarray, x: np.ndarray, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        parts = -(-len(rows) // self.model.batch_size)
        if parts == 1:
            return self._run(weights, x, y, rows, rng)
        total, outputs = np.zeros_like(weights), []
        # Even parts, because batch norm takes its statistics from each part alone.
        for part in np.array_split(rows, parts):
            vector, output = self._run(weights, x, y, part, rng)
            vector *= len(part) / len(rows)
            total += vector
            outputs.append(output)
        return total, np.concatenate(outputs)

    def _run(
        self, weights: np.ndarray, x: np.ndarray, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        model, count, shares = self.model, len(rows), self._even_shares
        if count < model.batch_size:
            shares = np.zeros_like(shares)
            shares[:count] = 1 / count
            rows = rows.take(np.arange(model.batch_size), mode="wrap")
        inputs = [weights, x[rows].astype(model.input_dtype, copy=False), y[rows], shares]
        if model.noise:
            inputs.append(rng.random(model.noise, np.float32))
        vector, outputs = self._graph.run(inputs)
        return vector, outputs[:count]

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
