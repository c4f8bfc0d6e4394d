"""Metrics as sums over rows.

Each is a sum that the server can take from the shuffled scores alone, plus an inner product of a function
of the scores with a function of the labels. Only the inner products are opened. Labels are one-hot for
softmax, 0 or 1 for logistic, standardised for linear, and divided by their mean for Poisson.
"""

import math

import numpy as np

from .chain import DITHER
from .ring import Reals

OUTPUTS = ("logistic", "softmax", "linear", "poisson")
SCALE = 2.0**16  # of both factors
LARGEST_SUM = 2.0**28


def label_terms(output: str, labels: Reals) -> Reals:
    if output == "logistic":
        share = labels.mean()
        balanced = labels / (share * (1 - share)) if 0 < share < 1 else np.zeros_like(labels)
        return np.stack([labels, 2 * labels - 1, balanced])
    if output == "softmax":
        return np.stack([labels, labels])
    spread = (labels - labels.mean()) ** 2
    if output == "linear":
        return np.stack([labels, labels**2, spread])
    entropy = labels * np.log(np.maximum(labels, 1e-300)) - labels
    return np.stack([labels, labels**2, spread, labels, entropy])


def score_terms(output: str, scores: Reals) -> tuple[Reals, Reals]:
    """The functions that meet `label_terms`, and the sums that need no label."""
    ones = np.ones_like(scores)
    if output == "logistic":
        ranks = np.empty(len(scores))
        ranks[scores[:, 0].argsort()] = (np.arange(len(scores)) + 0.5) / len(scores) - 0.5
        terms = [-scores, np.where(scores > 0, 0.5, -0.5), ranks[:, None]]
        return np.stack(terms), np.array([np.logaddexp(0, scores).sum(), len(scores) / 2, 0])
    if output == "softmax":
        top = scores.max(axis=1, keepdims=True)
        normaliser = (top[:, 0] + np.log(np.exp(scores - top).sum(axis=1))).sum()
        return np.stack([-scores, scores == top]), np.array([normaliser, 0])
    if output == "linear":
        squares = (scores**2).sum() - len(scores) * DITHER**2
        return np.stack([-2 * scores, ones, ones]), np.array([squares, 0, 0])
    rates = np.exp(scores)
    return np.stack([-2 * rates, ones, ones, -scores, ones]), np.array(
        [(rates**2).sum(), 0, 0, rates.sum(), 0]
    )


def summarise(output: str, means: Reals, unit: float) -> dict[str, float]:
    """From the mean of each term. `unit` turns an error back into the label's own units."""
    if output == "logistic":
        auc = {"auc": min(1.0, 0.5 + means[2])} if means[2] else {}  # undefined with one class
        metrics = {"loss": means[0], "accuracy": means[1], **auc}
    elif output == "softmax":
        metrics = {"loss": means[0], "accuracy": means[1]}
    else:
        squared = max(0.0, means[0] + means[1])
        metrics = {"loss": squared / 2 if output == "linear" else means[3] + means[4]}
        metrics |= {"rmse": unit * math.sqrt(squared)} | ({"r2": 1 - squared / means[2]} if means[2] else {})
    return {name: float(f"{value:.6g}") for name, value in metrics.items()}
