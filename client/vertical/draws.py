"""What a party draws for one sweep: from the chain, the same as every other party, and its pads."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from ...protocol.vertical import chain, ring
from ...protocol.vertical.chain import Indices, Shuffle
from ...protocol.vertical.plan import Plan
from ...protocol.vertical.ring import Ring
from ...protocol.vertical.sweep import PREDICT, Sweep, Window, extra_bits, gates, score_parts, windows
from .holdings import Rows
from .peers import Peers

T = TypeVar("T")


def draw_count(plan: Plan, sweep: Sweep) -> int:
    """The numbers that a sweep takes: for its batches, for each window's gates, and for its scores."""
    scores = 0 if sweep.trains else len(score_parts(plan, sweep.rows))
    return 1 + len(windows(plan, sweep)) * len(gates(plan, sweep)) + scores


class Draws:
    """`start` is the sweep's first number, and `batches` that of the sweep whose batches it uses."""

    def __init__(
        self, peers: Peers, plan: Plan, rows: Rows, sweep: Sweep, start: bytes, batches: bytes
    ) -> None:
        self.peers, self.plan, self.rows, self.sweep = peers, plan, rows, sweep
        self.windows, self.gates = windows(plan, sweep), gates(plan, sweep)
        self.feature_scale = plan.feature_scale * 2 ** extra_bits(sweep)
        self.score_scale = self.feature_scale * plan.weight_scale
        self._start, self._batches = start, batches
        self._cache: dict[int, dict[Any, Any]] = {}

    def cached(self, window: Window, key: Any, make: Callable[[], T]) -> T:
        """Keep what several turns of one window need."""
        entries = self._cache.setdefault(window.index, {})
        if key not in entries:
            entries[key] = make()
        return entries[key]

    def forget(self, window: int) -> None:
        self._cache.pop(window, None)

    def block(self, window: Window) -> Ring:
        """`X`: this party's features for each step of the window."""
        rows = self._order[window.rows]
        return self.cached(window, "X", lambda: self.rows.block(rows).reshape(window.shape(-1)))

    def targets(self, window: Window) -> Ring:
        """`y`, less the centre that the server leaves out of the activation, at each step's error scale."""
        targets = self.rows.targets(self._order[window.rows].reshape(window.steps, -1))
        centre = self.gates[len(self.plan.layers) - 1].function.centre
        return ring.encode(targets - centre, self._error_scales[window.step_range, None, None])

    def shuffle(self, window: Window, index: int) -> Shuffle:
        return self.cached(window, ("shuffle", index), lambda: self._shuffle(window, index))

    def disguise(self, share: Ring, window: Window, step: int, index: int) -> Ring:
        """A share as it may go to the gate with this index."""
        disguised = self.shuffle(window, index).apply(share, step)
        disguised += self.cached(window, ("pad", index), lambda: self._pad(window, index))[step]
        return disguised

    def score_number(self, part: int) -> bytes:
        return self._numbers[1 + len(self.windows) * len(self.gates) + part]

    def pad(
        self, among: Sequence[str], shape: tuple[int, ...], number: bytes, scale: float, *labels: int
    ) -> Ring:
        """A part of zero and, at the label party, the dither. Predictions must repeat, so they get none."""
        pad = self.peers.zero(among, shape, self.sweep.number, *labels)
        if self.peers.name == self.plan.label_party and self.sweep.purpose != PREDICT:
            pad += ring.encode(chain.dither(number, shape), scale)
        return pad

    @cached_property
    def _numbers(self) -> list[bytes]:
        return chain.numbers(self._start, draw_count(self.plan, self.sweep))

    @cached_property
    def _order(self) -> Indices:
        if not self.sweep.trains:
            return self.rows.scored
        return self.rows.training.take(chain.row_order(self._batches, len(self.rows.training)))

    @cached_property
    def _error_scales(self) -> Any:
        return self.plan.error_scales(self.sweep.epoch)

    def _number(self, window: Window, index: int) -> bytes:
        return self._numbers[1 + window.index * len(self.gates) + index]

    def _shuffle(self, window: Window, index: int) -> Shuffle:
        gate, number = self.gates[index], self._number(window, index)
        if gate.backward:  # the server multiplies by the slopes it remembers, so the order must be the same
            order = self.shuffle(window, gate.layer).order
        else:
            order = chain.entry_order(number, *window.shape(gate.width), keep_rows=gate.is_output)
        return Shuffle(
            order, chain.signs(number, order.shape) if gate.backward or gate.function.odd else None
        )

    def _pad(self, window: Window, index: int) -> Ring:
        gate, plan = self.gates[index], self.plan
        scale = (
            self._error_scales[window.first_step] * plan.weight_scale if gate.backward else self.score_scale
        )
        among = plan.pair if index else self.peers.parties
        return self.pad(
            among, window.shape(gate.width), self._number(window, index), scale, window.index, index
        )
