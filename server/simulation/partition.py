"""Dealing one data set's rows to simulated devices."""

import numpy as np

_NUMBER_BINS = 10


def even(rows: int, devices: int, rng: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(rng.permutation(rows), devices)


def dirichlet(labels: np.ndarray, devices: int, alpha: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Each class is dealt in shares drawn from Dirichlet(alpha). Numeric labels are binned by rank first."""
    labels = labels[:, 0] if labels.ndim > 1 else labels
    values, classes = np.unique(labels, return_inverse=True)
    if labels.dtype.kind == "f" and len(values) > _NUMBER_BINS:
        classes = classes * _NUMBER_BINS // len(values)
    owner = np.zeros(len(labels), int)
    for rows in _grouped(classes, int(classes.max(initial=0)) + 1):
        cuts = np.cumsum(rng.dirichlet(np.full(devices, alpha)))[:-1] * len(rows)
        owner[rng.permutation(rows)] = np.searchsorted(cuts, np.arange(len(rows)) + 0.5)
    return _grouped(owner, devices)


def _grouped(keys: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(np.argsort(keys, kind="stable"), np.cumsum(np.bincount(keys, minlength=count))[:-1])
