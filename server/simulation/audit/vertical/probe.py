"""A learned guess. The observer is told the secret for half of the rows, fits it to what it can read about
each row, and is scored on the other half."""

from collections.abc import Sequence

import numpy as np


def predicted(features: np.ndarray, targets: np.ndarray, told: np.ndarray) -> np.ndarray:
    """Ridge regression, fitted on the rows that are `told`, for every row."""
    features = features - features[told].mean(axis=0)
    features /= features.std(axis=0) + 1e-30
    known, mean = features[told], targets[told].mean(axis=0)
    gram = known.T @ known + (1 + known.shape[1] / 10) * np.eye(known.shape[1])
    return features @ np.linalg.solve(gram, known.T @ (targets[told] - mean)) + mean


def label_scores(features: np.ndarray, labels: np.ndarray, told: np.ndarray, classes: bool) -> np.ndarray:
    """For each other row: whether its class was guessed, or how much of its number was."""
    guess, labels = predicted(features, labels, told)[~told], labels[~told]
    if not classes:
        return _explained(labels, guess)[:, 0]
    if labels.shape[1] == 1:
        return ((guess > 0.5) == (labels > 0.5))[:, 0].astype(float)
    return (guess.argmax(axis=1) == labels.argmax(axis=1)).astype(float)


def column_scores(features: np.ndarray, columns: np.ndarray, told: np.ndarray) -> np.ndarray:
    """For each other row, how much was guessed of the column that fits the told rows best."""
    guess = predicted(features, columns, told)
    best = _explained(columns[told], guess[told]).mean(axis=0).argmax()
    return _explained(columns[~told], guess[~told])[:, best]


def side_by_side(rows: int, parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.hstack([np.empty((rows, 0)), *parts])


def _explained(truth: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Its mean is R². One wild row counts as no worse than a bad guess, so that it cannot hide the others."""
    errors, spread = (truth - guess) ** 2, (truth - truth.mean(axis=0)) ** 2
    return (spread - np.minimum(errors, spread + 4 * spread.mean(axis=0))) / (spread.mean(axis=0) + 1e-30)
