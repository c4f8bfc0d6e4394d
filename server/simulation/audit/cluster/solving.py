"""The best guess at every update, from all the sums that a role has read in all rounds.

An update is taken to be the round's trend, plus the device's own habit, plus noise. The habit is what lets
sums over changing clusters add up to one device.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .recording import Reading, Recording

_TRUST = 1e4  # in a reading, over the prior


class Updates:
    """The true updates, a row for each device and round, each round scaled to the same size."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._row = recording, {turn: row for row, turn in enumerate(recording.updates)}
        self.serials, self.round = np.unique([serial for serial, _ in self._row], return_inverse=True)
        self.names, self.device = np.unique([name for _, name in self._row], return_inverse=True)
        values = np.array(list(recording.updates.values()))
        self._largest = np.abs(values).max()
        self._sizes = np.sqrt(means(np.mean(values**2, axis=1), self.round))[:, None] + 1e-30
        self.values = values / self._sizes

    def readable(self, readings: Sequence[Reading]) -> list[Reading]:
        """Those that are not noise, less the weights that the rounds began with.

        With very few weights a mask can look like an update by luck, but not a twentieth of the time.
        """
        kinds, kept = defaultdict[str, list[Reading]](list), []
        for reading in readings:
            starts = sum(sign * self._recording.starts[turn] for turn, sign in reading.terms.items())
            kinds[reading.kind].append(Reading(reading.kind, reading.terms, reading.values - starts))
        for alike in kinds.values():
            plausible = list(filter(self._plausible, alike))
            kept += plausible if self.values.shape[1] >= 32 or 20 * len(plausible) > len(alike) + 20 else []
        return kept

    def solve(self, readings: Sequence[Reading]) -> np.ndarray:
        if not readings:
            return np.zeros_like(self.values)
        sums = np.zeros((len(readings), len(self.values)))
        for row, reading in zip(sums, readings, strict=True):
            row[[self._row[turn] for turn in reading.terms]] = list(reading.terms.values())
        sums *= self._sizes.T
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        sums, values = sums / lengths, np.array([reading.values for reading in readings]) / lengths
        alone = np.eye(len(self.values))
        prior = alone + (self.round[:, None] == self.round) + (self.device[:, None] == self.device)
        return np.linalg.solve(alone / _TRUST + prior @ (sums.T @ sums), prior @ (sums.T @ values))

    def _plausible(self, reading: Reading) -> bool:
        """Within the size of so many updates. Sealed bytes that are read as floats fail this too."""
        return bool(np.abs(reading.values).max() <= len(reading.terms) * (1.01 * self._largest + 1e-4))


def means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row, replaced by the mean of its group."""
    groups = np.unique(groups, return_inverse=True)[1]
    sums = np.zeros((groups.max() + 1, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return (sums.T / np.bincount(groups)).T[groups]
