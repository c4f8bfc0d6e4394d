"""The layer that meets the parties' columns. Each block `X` has an owner and a partner, and `w = m + l`.

    ahead   owner to partner    E = X - U
            server to owner     U l + p3,  U'v + p2
            partner to owner    E'v + p1,  D = v - unshuffle(r) - y
    step    owner to gate       X m + (U l + p3)
            partner to gate     E l - p3
            server to owner     f(shuffle(z)) + r
            owner               e + v = unshuffle(that) + D;  m += (E'v + p1) + (U'v + p2) - X'(e + v)
            partner and server  l -= p1 + p2

The owner and the server know `U`. The partner and the server know `l`, `r`, `v` and the `p`.
"""

from dataclasses import dataclass, field

import numpy as np

from ...protocol.errors import ProtocolError
from ...protocol.sealing import Sealed
from ...protocol.vertical import masks, ring
from ...protocol.vertical.chain import Shuffle
from ...protocol.vertical.messages import Deal, Letters
from ...protocol.vertical.ring import Ring
from ...protocol.vertical.sweep import Window
from .draws import Draws
from .vault import Shares, block_name

Kept = dict[str, bytes]  # `E`, by purpose, window and owner


@dataclass
class Ahead:
    """What has arrived for steps to come, by window."""

    starts: dict[str, Ring]  # `l` as the sweep began, by owner
    scores: dict[int, Ring] = field(default_factory=dict)  # every part of its share of `z` but `X m`
    changes: dict[int, Ring] = field(default_factory=dict)  # (E'v + p1) + (U'v + p2)
    errors: dict[int, Ring] = field(default_factory=dict)  # D

    def forget(self, window: int) -> None:
        for arrays in self.scores, self.changes, self.errors:
            arrays.pop(window, None)


class FirstLayer:
    """One party's work in one sweep, as the owner of its block and as the partner of others."""

    def __init__(self, draws: Draws, shares: Shares, kept: Kept, ahead: Ahead) -> None:
        self._draws, self._shares, self._kept, self._ahead = draws, shares, kept, ahead
        self._peers, self._plan, self._sweep = draws.peers, draws.plan, draws.sweep
        self._name, self._own = draws.peers.name, block_name(draws.peers.name)
        self._partner, self._last_gate = draws.plan.partner(self._name), len(draws.gates) - 1
        self._subtracts_labels = self._name == self._plan.label_party and len(self._plan.layers) == 1

    def mask(self, window: Window) -> Sealed:
        block = self._draws.block(window)
        masked = masks.column_mask(self._peers.server, self._sweep, window, block.shape[-1])
        np.subtract(block, masked, out=masked)
        return self._peers.seal(self._partner, masked, "E", *self._label(window))

    def assist(self, window: Window, columns: Letters) -> Letters:
        """As a partner: keep its share of the scores, and send each owner its corrections."""
        corrections = {}
        for owner, start in self._ahead.starts.items():
            masked = self._masked_block(window, owner, columns.get(owner))
            drawn = masks.block_masks(self._peers.server, self._plan, owner, self._sweep, window, start)
            _add(self._ahead.scores, window, ring.matmul(masked, drawn.shares[:-1]) - drawn.p3)
            if self._sweep.trains:
                errors = self._less_labels(window, drawn.v - self._shuffle(window).undo_all(drawn.r))
                content = ring.join([ring.gradient(masked, drawn.v) + drawn.p1, errors])
                corrections[owner] = self._peers.seal(owner, content, "corrections", *self._label(window))
        return corrections

    def take_deal(self, window: Window, deal: Deal) -> None:
        _add(self._ahead.scores, window, ring.checked(deal.forward, window.shape(self._plan.layers[0])))
        if self._sweep.trains:
            _add(self._ahead.changes, window, ring.checked(deal.backward, self._changes_shape(window)))

    def take_corrections(self, window: Window, letter: Sealed | None) -> None:
        content = self._peers.open(self._partner, letter, "corrections", *self._label(window))
        changes, errors = ring.split(
            content, [self._changes_shape(window), window.shape(self._plan.layers[0])]
        )
        _add(self._ahead.changes, window, changes)
        self._ahead.errors[window.index] = self._less_labels(window, errors)

    def forward(self, window: Window, step: int) -> Ring:
        """Its share of the step's `z`."""
        share = self._ahead.scores[window.index][step]
        if self._name not in self._plan.widths:
            return share
        return ring.matmul(self._draws.block(window)[step], self._shares[self._own]) + share

    def update(self, window: Window, step: int, result: Ring) -> None:
        result = ring.checked(result, (window.batch, self._plan.layers[0]))
        errors = self._shuffle(window).undo(result, step) + self._ahead.errors[window.index][step]
        change = self._ahead.changes[window.index][step] - ring.gradient(
            self._draws.block(window)[step], errors
        )
        self._shares[self._own] = self._shares[self._own] + change

    def _masked_block(self, window: Window, owner: str, letter: Sealed | None) -> Ring:
        key = f"{self._sweep.purpose}/{window.index}/{owner}"
        if self._sweep.fresh:
            self._kept[key] = self._peers.open(owner, letter, "E", *self._label(window))
        if key not in self._kept:
            raise ProtocolError("The server asked for batches that were not kept.")
        content = self._kept[key] if self._sweep.keep else self._kept.pop(key)
        return ring.split(content, [window.shape(self._plan.widths[owner])])[0]

    def _less_labels(self, window: Window, errors: Ring) -> Ring:
        if not self._subtracts_labels:
            return errors
        return errors - self._draws.cached(window, "y", lambda: self._draws.targets(window))

    def _shuffle(self, window: Window) -> Shuffle:
        return self._draws.shuffle(window, self._last_gate)

    def _changes_shape(self, window: Window) -> tuple[int, ...]:
        return window.steps, *self._plan.block_shape(self._name)

    def _label(self, window: Window) -> tuple[int, int]:
        return self._sweep.number, window.index


def _add(sums: dict[int, Ring], window: Window, term: Ring) -> None:
    sums[window.index] = sums[window.index] + term if window.index in sums else term
