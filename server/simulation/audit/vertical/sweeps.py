"""The recorded steps of one kind, laid end to end with a line for each row."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .....protocol.vertical.functions import FUNCTIONS
from . import bags
from .bags import Bag
from .probe import side_by_side
from .recording import MOST_COLUMNS, Step

_HIDDEN_COLUMNS = 16  # of each hidden layer, for a probe


class Sweeps:
    """`bags` has, for the totals, for Umbel and for the baseline, each gate's bag at each step."""

    def __init__(self, name: str, steps: Sequence[Step], output: str, rng: np.random.Generator) -> None:
        self.name, self._steps, self.classes = name, steps, output in ("logistic", "softmax")
        self.labels = np.concatenate([step.labels for step in steps])
        self.columns = {
            party: np.concatenate([s.columns[party] for s in steps]) for party in steps[0].columns
        }
        self.gates = [crossing for _, crossing in sorted(steps[0].crossings.items())]
        self.output = next(index for index, gate in enumerate(self.gates) if gate.is_output)
        self.bags: list[list[list[Bag]]] = [
            [[view(step.crossings[index]) for step in steps] for index in range(len(self.gates))]
            for view in (lambda crossing: bags.allowed(crossing, rng), bags.received, bags.in_the_clear)
        ]
        self.errors = FUNCTIONS[output](_joined(self.bags[2][self.output])) - self.labels

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def told(self) -> np.ndarray:
        """Half of the rows. A row is known by its columns, so it is on the same side in every epoch."""
        cells = side_by_side(len(self), list(self.columns.values()))
        prints = cells @ np.random.default_rng(0).integers(1 << 20, size=cells.shape[1])  # whole, so exact
        distinct, rows = np.unique(prints, return_inverse=True)
        return (rows if len(distinct) >= 16 else np.arange(len(self))) % 2 == 0

    def readable(self, role: str) -> list[np.ndarray]:
        """All that no mask hid from a role, and the signs of it."""
        widths = {key: rows.shape[1] for step in self._steps for key, rows in step.readable[role].items()}
        found = [
            np.concatenate([s.readable[role].get(key, np.zeros((len(s.labels), width))) for s in self._steps])
            for key, width in widths.items()
        ]
        return [*found, *map(np.sign, found)]

    def at_the_gate(self, view: int) -> list[np.ndarray]:
        """What stands in each row's place in one view's bags."""
        widths = [MOST_COLUMNS if gate.is_output else _HIDDEN_COLUMNS for gate in self.gates]
        return [_joined(gate, width) for gate, width in zip(self.bags[view], widths, strict=True)]

    def in_the_clear(self) -> list[np.ndarray]:
        """What split learning sends for each row: its values on the way up, and its error on the way down."""
        errors = self.errors[:, :MOST_COLUMNS]
        return [*self.at_the_gate(2), errors, errors < 0]


def _joined(steps: Sequence[Bag], width: int | None = None) -> np.ndarray:
    return np.concatenate([bag.values[:, :width] for bag in steps])
