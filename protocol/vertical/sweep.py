"""One pass over rows, and its division into windows of steps.

Whatever does not depend on the model is computed and sent a window at a time, as one array operation.
"""

import math
from dataclasses import dataclass

from .plan import Gate, Plan

TRAIN, VALIDATE, PREDICT = "train", "validate", "predict"
PREDICTION_BITS = 4

_WINDOW_CELLS = 1 << 18
_DISTANT_CELLS = 1 << 16  # whose `E` crosses a slow link while one step waits, and so holds up no other
_FORWARD_CELLS = 1 << 18
_POLLED_CELLS = 1 << 22  # of all parties together
_SCORED_CELLS = 1 << 21


@dataclass(frozen=True)
class Sweep:
    number: int  # counts up within an attempt, and labels every mask
    purpose: str
    epoch: int
    rows: int
    batches_of: int  # the sweep that drew these batches: this one, or an earlier one whose `E` was kept
    keep: bool  # a later sweep will use the same batches
    distant: bool = False  # round trips are long, and transfers can overlap with them
    polled: bool = False  # round trips take seconds, as on stock Flower, so fewer are worth more memory

    @property
    def trains(self) -> bool:
        return self.purpose == TRAIN

    @property
    def fresh(self) -> bool:
        return self.batches_of == self.number


@dataclass(frozen=True)
class Window:
    index: int
    first_step: int
    steps: int
    first_row: int
    batch: int

    @property
    def rows(self) -> slice:
        return slice(self.first_row, self.first_row + self.steps * self.batch)

    @property
    def step_range(self) -> slice:
        return slice(self.first_step, self.first_step + self.steps)

    def shape(self, width: int) -> tuple[int, int, int]:
        return self.steps, self.batch, width


def windows(plan: Plan, sweep: Sweep) -> list[Window]:
    widest = max(*plan.widths.values(), *(4 * width for width in plan.layers))
    if not sweep.trains:
        room = max(_FORWARD_CELLS, sweep.polled * _POLLED_CELLS // len(plan.widths))
        parts = even_parts(sweep.rows, max(64, room // widest))
        return [
            Window(index, index, 1, part.start, part.stop - part.start) for index, part in enumerate(parts)
        ]
    cells = max(plan.batch * widest, max(plan.widths.values()) * plan.layers[0])
    room = _DISTANT_CELLS if sweep.distant and sweep.fresh and not sweep.keep else _WINDOW_CELLS
    size = 1 if len(plan.layers) > 1 else max(1, room // cells)
    return [
        Window(index, first, min(size, plan.steps - first), first * plan.batch, plan.batch)
        for index, first in enumerate(range(0, plan.steps, size))
    ]


def gates(plan: Plan, sweep: Sweep) -> list[Gate]:
    """A forward-only sweep stops before the output's gate: the parties keep their shares of the scores."""
    return plan.gates if sweep.trains else plan.gates[: len(plan.layers) - 1]


def score_parts(plan: Plan, rows: int) -> list[slice]:
    """The scores that fit in one message each."""
    return even_parts(rows, _SCORED_CELLS // plan.layers[-1])


def even_parts(rows: int, most: int) -> list[slice]:
    count = math.ceil(rows / most)
    return [slice(rows * part // count, rows * (part + 1) // count) for part in range(count)]


def extra_bits(sweep: Sweep) -> int:
    """Prediction has no dither and no gradient to leave room for, so it rounds its inputs more finely."""
    return PREDICTION_BITS if sweep.purpose == PREDICT else 0
