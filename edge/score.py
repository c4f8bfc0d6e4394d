"""How well a model's outputs fit their labels."""

from typing import NamedTuple

import numpy as np

from ..protocol.model_file import ModelFile

_LEAST_PROBABILITY = 1e-7


class Score(NamedTuple):
    """The mean loss, without weight penalties, and the share of labels right (None for regression)."""

    loss: float
    accuracy: float | None


def predictions(outputs: np.ndarray, loss: str, logits: bool) -> np.ndarray:
    """Probabilities for a classifier, whether or not it ends in logits; other outputs as they are."""
    if not logits:
        return outputs
    with np.errstate(all="ignore"):
        return np.exp(_log_softmax(outputs) if loss == "categorical" else -np.logaddexp(0, -outputs))


def score(model: ModelFile, outputs: np.ndarray, y: np.ndarray) -> Score:
    # A model that diverges gets a loss that is not finite, for the caller to report.
    with np.errstate(all="ignore"):
        if model.loss == "mse":
            return Score(_mean(np.square(outputs - y)), None)
        if model.loss == "categorical":
            labelled = np.arange(len(y)), y
            likelihood = _log_softmax(outputs)[labelled] if model.logits else _log(outputs[labelled])
            return Score(-_mean(likelihood), _mean(outputs.argmax(axis=1) == y))
        if model.logits:
            losses = np.logaddexp(0, outputs) - y * outputs
        else:
            losses = -y * _log(outputs) - (1 - y) * _log(1 - outputs)
        return Score(_mean(losses), _mean((outputs > (0 if model.logits else 0.5)) == (y > 0.5)))


def _mean(values: np.ndarray) -> float:
    return float(values.sum(dtype=np.float64)) / values.size


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
