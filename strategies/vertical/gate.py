"""The gate: the one place where the server sees a value in the clear."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ...protocol.errors import InputError
from ...protocol.vertical import ring
from ...protocol.vertical.functions import LARGEST_VALUE
from ...protocol.vertical.ring import Reals, Ring
from ...protocol.vertical.sweep import PREDICT, Sweep


@dataclass(frozen=True)
class Sighting:
    """`kind` is "forward" or "backward" for a layer's shuffled values, "scores" for those that the metrics
    come from, and "sums" for the metrics' inner products."""

    sweep: Sweep
    kind: str
    layer: int
    values: Reals


Watch = Callable[[Sighting], None]


class Gatekeeper:
    """`watch` is shown everything that the server learns from shares."""

    def __init__(self, watch: Watch | None = None) -> None:
        self._watch = watch

    def open(
        self, sweep: Sweep, kind: str, layer: int, shares: Iterable[Ring], scale: float, largest: float
    ) -> Reals:
        """`largest` is low for exp, but only from above: a very negative argument is harmless."""
        values = ring.decode(reduce(np.add, shares), scale)
        if self._watch:
            self._watch(Sighting(sweep, kind, layer, values))
        if values.max() > largest or values.min() < -max(largest, LARGEST_VALUE):
            raise diverged(sweep)
        return values


def diverged(sweep: Sweep) -> InputError:
    if sweep.purpose == PREDICT:
        return InputError(
            "The model's values for these rows are out of range. Check the units of the columns."
        )
    return InputError(
        f"Training diverged in epoch {sweep.epoch}: the model's values grew out of range. "
        "Lower learning_rate."
    )
