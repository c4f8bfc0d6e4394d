"""An exported model's answers beside TensorFlow's, before the file is written."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...protocol.errors import InputError
from ...protocol.model_file import ModelFile
from ..predictor import Predictor, load
from ..runtime import Graph

Train = Callable[[Sequence[np.ndarray]], list[np.ndarray]]
Predict = Callable[[np.ndarray, list[np.ndarray]], np.ndarray]

# Rounding can flip a ReLU whose input is near 0, and a deep model with batch norm amplifies that. A wrong
# operator is wrong on every batch and by much more. So the check has a few tries, and allows for how far
# TensorFlow's own answers move when the weights are jiggled by about a rounding error.
_TRIES = 3
_OWN_TOLERANCE, _OVERALL_TOLERANCE = 1e-2, 1e-4
_JIGGLE, _JIGGLE_MARGIN = 1e-6, 4


def check(model: ModelFile, names: list[str], train: Train, predict: Predict) -> None:
    """`names` are those of the model's variables."""
    graph, rng = load(model.content, model.name), np.random.default_rng(0)
    # The last layer's update is the first to go wrong.
    subjects = ["its predictions", "its outputs in training", *(f"the update of {n!r}" for n in names[::-1])]

    def litert(weights: np.ndarray, *batch: np.ndarray) -> list[np.ndarray]:
        vector, outputs = _run(graph, [weights, *batch])
        predicted = Predictor(model.inference(weights)).predict(batch[0][:3])
        return [predicted, outputs, *model.arrays(vector)[::-1]]

    def tensorflow(weights: np.ndarray, *batch: np.ndarray) -> list[np.ndarray]:
        vector, outputs = train([weights, *batch])
        if not np.isfinite(vector).all():
            raise InputError("The model's gradient is not finite in TensorFlow, on inputs from 0 to 1.")
        return [predict(batch[0][:3], model.arrays(weights)), outputs, *model.arrays(vector)[::-1]]

    agreed = np.zeros(len(subjects), bool)
    for _ in range(_TRIES):
        weights, *batch = _sample(model, rng)
        theirs = tensorflow(weights, *batch)
        errors, sizes = _distances(litert(weights, *batch), theirs), _distances(theirs, [0] * len(theirs))
        allowed = _OWN_TOLERANCE * sizes + 1e-6
        allowed[2:] += _OVERALL_TOLERANCE * np.linalg.norm(model.vector(theirs[:1:-1])[: model.trainable])
        if not (errors <= allowed).all():
            jiggled = weights * (1 + _JIGGLE * rng.standard_normal(weights.size, np.float32))
            allowed += _JIGGLE_MARGIN * _distances(tensorflow(jiggled, *batch), theirs)
        if (agreed := errors <= allowed).all():
            return
    raise InputError(
        f"The exported model disagrees with TensorFlow on {subjects[agreed.argmin()]}, so nothing was "
        "written. Replace that layer, or the one after it, with a more usual one."
    )


def _run(graph: Graph, inputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    for position, values in enumerate(inputs):
        graph.input(position)[:] = values
    graph.invoke()
    return graph.output(0).copy(), graph.output(1).copy()


def _distances(these: Sequence[Any], those: Sequence[Any]) -> np.ndarray:
    return np.array([np.linalg.norm(this - that) for this, that in zip(these, those, strict=True)])


def _sample(model: ModelFile, rng: np.random.Generator) -> list[np.ndarray]:
    rows = model.batch_size
    weights = model.initial.copy()
    # Biases start at 0, where a misplaced one would not show.
    weights[: model.trainable] += (rng.random(model.trainable, np.float32) - 0.5) * 0.01
    if model.input_dtype == "int32":
        x = rng.integers(model.input_limit or 2, size=(rows, *model.input_shape), dtype=np.int32)
    else:
        x = rng.random((rows, *model.input_shape), np.float32)
    x[0].flat[x[0].size // 2 :] = 0  # Padding, which a model may mask.
    if model.loss == "categorical":
        y = rng.integers(model.outputs, size=rows).astype(np.float32)
    else:
        y = rng.random((rows, model.outputs), np.float32)
    noise = [rng.random(model.noise, np.float32)] if model.noise else []
    return [weights, x, y, rng.dirichlet(np.full(rows, 5)).astype(np.float32), *noise]
