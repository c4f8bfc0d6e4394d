"""An exported model's answers beside TensorFlow's, before the file is written."""

from collections.abc import Callable, Sequence

import numpy as np

from ...protocol.errors import InputError
from ...protocol.model_file import ModelFile
from ..predictor import Predictor, load
from ..runtime import Graph

Train = Callable[[Sequence[np.ndarray]], list[np.ndarray]]
Predict = Callable[[np.ndarray, list[np.ndarray]], np.ndarray]

# Rounding can flip a ReLU whose input is near 0, which moves a gradient far more than rounding does. A wrong
# operator is wrong on every batch and by much more, so the check has some slack and a few tries.
_TRIES = 3
_OWN_TOLERANCE, _OVERALL_TOLERANCE = 1e-2, 1e-4


def check(model: ModelFile, names: list[str], training: Train, predict: Predict) -> None:
    """`names` are those of the model's variables."""
    graph, rng = load(model.content, model.name), np.random.default_rng(0)
    wrong = None
    for _ in range(_TRIES):
        inputs = _sample(model, rng)
        weights, x = inputs[:2]
        (vector, outputs), (true_vector, true_outputs) = _run(graph, inputs), training(inputs)
        predicted = Predictor(model.inference(weights)).predict(x[:3])
        true_predicted = predict(x[:3], model.arrays(weights))
        if not (np.isfinite(true_vector).all() and np.isfinite(true_predicted).all()):
            raise InputError(
                "The model gives values that are not finite in TensorFlow, on inputs from 0 to 1."
            )
        slack = _OVERALL_TOLERANCE * float(np.linalg.norm(true_vector[: model.trainable]))
        updates = zip(names, model.arrays(vector), model.arrays(true_vector), strict=True)
        comparisons = [
            ("its predictions", predicted, true_predicted, 1e-6),
            ("its outputs in training", outputs, true_outputs, 1e-6),
            *reversed([(f"the update of {name!r}", ours, theirs, slack) for name, ours, theirs in updates]),
        ]
        wrong = next((what for what, *values in comparisons if not _close(*values)), None)
        if wrong is None:
            return
    raise InputError(
        f"The exported model disagrees with TensorFlow on {wrong}, so nothing was written. "
        "Replace that layer, or the one after it, with a more usual one."
    )


def _run(graph: Graph, inputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    for position, values in enumerate(inputs):
        graph.input(position)[:] = values
    graph.invoke()
    return graph.output(0).copy(), graph.output(1).copy()


def _close(ours: np.ndarray, theirs: np.ndarray, slack: float) -> bool:
    allowed = _OWN_TOLERANCE * np.linalg.norm(theirs) + slack
    return ours.shape == theirs.shape and bool(np.linalg.norm(ours - theirs) <= allowed)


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
