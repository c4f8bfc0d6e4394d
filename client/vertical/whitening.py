"""A party decorrelates its own columns, which lets one default learning rate suit every table.

The map is linear and never leaves the party, so the model is still a model of the original columns.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...protocol.vertical.ring import Reals
from ...protocol.vertical.sweep import even_parts

SAMPLE_CELLS = 1 << 23

_GROUP = 1024  # columns whitened together, so that the work grows with the width and not its cube


@dataclass(frozen=True)
class Whitening:
    mean: Reals
    matrices: list[Reals]  # one for each group of columns

    @classmethod
    def fit(cls, sample: np.ndarray) -> "Whitening":
        """After it, no direction has a variance above 1.

        One with less variance than `ridge` is mostly noise, the more so with few rows, and is not blown up.
        """
        rows, width = sample.shape
        mean, ridge = sample.mean(axis=0, dtype=np.float64), min(0.05 + 5 * width / rows, 0.5)
        groups, matrices = even_parts(width, _GROUP), []
        for group in groups:
            centred = sample[:, group] - mean[group]
            covariance = centred.T @ centred / rows + ridge * np.eye(centred.shape[1])
            matrices.append(np.linalg.inv(np.linalg.cholesky(covariance)).T / math.sqrt(len(groups)))
        return cls(mean, matrices)

    def apply(self, features: np.ndarray) -> Reals:
        centred = features - self.mean
        return np.hstack([centred[:, group] @ matrix for group, matrix in self._groups()])

    def original(self, weights: Reals) -> tuple[Reals, Reals]:
        """The weights and the offset that give the same scores from the columns before whitening."""
        weights = np.vstack([matrix @ weights[group] for group, matrix in self._groups()])
        return weights, -self.mean @ weights

    def _groups(self) -> list[tuple[slice, Reals]]:
        return list(zip(even_parts(len(self.mean), _GROUP), self.matrices, strict=True))
