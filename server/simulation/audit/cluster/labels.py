"""From updates to labels. Rows of one class pull the weights in a direction of their own: its signature."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_MOST_CLASSES = 10  # more are folded into this many groups
_KNOWN_ROWS = 48  # of each class


class Signatures:
    """The observer is given a few labelled rows of each class, without being told whose they are."""

    def __init__(self, members: Sequence[Any]) -> None:
        members = [member for member in members if len(member.examples)]
        self._trainer, rng = members[0].learner.trainer, np.random.default_rng(0)
        self.outputs: int = self._trainer.model.outputs
        y = np.concatenate([member.rows.y for member in members])
        classes, sizes = _classes(y), [len(member.rows) for member in members]
        count, ends = int(classes.max()) + 1, np.cumsum(sizes)
        self.shares: dict[str, np.ndarray] = {
            member.seat.profile.name: np.bincount(own, minlength=count) / len(own)
            for member, own in zip(members, np.split(classes, ends[:-1]), strict=True)
        }
        # Batch norm would erase what all rows of a batch share, so each batch has rows of every class too.
        others, self._batches = rng.choice(len(y), _KNOWN_ROWS), []
        for number in range(count):
            rows = np.concatenate([others, rng.choice(np.flatnonzero(classes == number), _KNOWN_ROWS)])
            owners = np.searchsorted(ends, rows, side="right")
            x = [members[owner].rows.x[row - ends[owner]] for owner, row in zip(owners, rows, strict=True)]
            self._batches.append((np.stack(x), y[rows]))

    def at(self, weights: np.ndarray, sample: np.ndarray) -> np.ndarray:
        """For each class, how its gradient at these weights differs from the others'."""
        gradients = [
            self._trainer.gradient(weights, x, y, len(x), np.random.default_rng(0))[0][sample]
            for x, y in self._batches
        ]
        gradients = np.nan_to_num(np.array(gradients, float), posinf=0, neginf=0)
        return gradients - gradients.mean(axis=0)


def read_classes(updates: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """For each update, the mix of signatures that comes nearest to its direction, in its last weights."""
    sizes = np.linalg.norm(updates, axis=1, keepdims=True) + 1e-30
    updates = updates[:, -signatures.shape[1] :] / sizes
    gram = signatures @ signatures.T
    ridge = 0.1 * np.trace(gram) / len(gram) + 1e-30
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), signatures @ updates.T).T


def _classes(y: np.ndarray) -> np.ndarray:
    """Numbers are cut into a low half and a high half."""
    values, classes = np.unique(y.reshape(len(y), -1)[:, 0], return_inverse=True)
    if y.dtype.kind == "f" and len(values) > _MOST_CLASSES:
        return classes * 2 // len(values)
    return classes % _MOST_CLASSES
