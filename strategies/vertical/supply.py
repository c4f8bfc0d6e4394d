"""Keeps the parties supplied with what a window needs before its first step. None of it depends on the model.

An owner's `E` goes to its partner, whose corrections go back. As a rule these ride on the turns of earlier
steps. On a grid that can overlap they travel as turns of their own, behind a step's and further ahead, so
that no step waits for a large transfer.
"""

from collections.abc import Callable

from ...protocol.errors import ProtocolError
from ...protocol.sealing import Sealed
from ...protocol.vertical.messages import Move, Turn
from ...protocol.vertical.plan import Plan
from ...protocol.vertical.sweep import Sweep
from .parties import Parties

Turns = dict[str, Turn]


class Supply:
    def __init__(self, parties: Parties, plan: Plan, sweep: Sweep, windows: int) -> None:
        self._parties, self._plan, self._sweep, self._windows = parties, plan, sweep, windows
        self._beside = parties.overlaps and sweep.fresh
        self._columns: dict[int, dict[str, Sealed | None]] = {}
        self._corrections: dict[int, dict[str, Sealed]] = {}
        self._pending: dict[tuple[str, int], Callable[[], None]] = {}

    def prime(self, turns: Turns) -> Turns:
        """Fill the pipeline. `turns` begin the sweep; what is returned goes with its first step."""
        if not self._sweep.fresh:
            return turns
        self._ask_for_columns(turns, 0)
        waiting = self._parties.play(turns)
        if self._beside:
            self._send_beside("columns", self._ask_for_columns, 1)
            self._send_beside("columns", self._ask_for_columns, 2)
        self.take(turns, waiting())
        if self._beside:
            self._send_beside("corrections", self._relay_columns, 0)
        return {}

    def load(self, turns: Turns, window: int) -> None:
        """Add what rides on the first step of a window."""
        if not self._beside:
            self._relay_columns(turns, window)
            if self._sweep.fresh:
                self._ask_for_columns(turns, window + 1)

    def follow(self, window: int) -> None:
        """Send what travels behind the first step of a window."""
        if self._beside:
            self._send_beside("columns", self._ask_for_columns, window + 3)
            self._send_beside("corrections", self._relay_columns, window + 1)

    def correct(self, turns: Turns, window: int) -> None:
        """Add the corrections that the owners need for a window's first update."""
        self._wait_for("corrections", window)
        letters = self._corrections.pop(window, {})
        for owner in self._plan.widths:
            turn = turns.setdefault(owner, Turn())
            turn.correct, turn.corrections = window, letters.get(owner)

    def take(self, turns: Turns, moves: dict[str, Move]) -> None:
        for name, move in moves.items():
            if (window := turns[name].mask) is not None:
                self._columns.setdefault(window, {})[name] = move.columns
            if (window := turns[name].assist) is not None and self._sweep.trains:
                self._corrections.setdefault(window, {}).update(move.corrections or {})

    def drain(self) -> None:
        for key in list(self._pending):
            self._wait_for(*key)

    def _ask_for_columns(self, turns: Turns, window: int) -> None:
        for owner in self._plan.widths if window < self._windows else ():
            turns.setdefault(owner, Turn()).mask = window

    def _relay_columns(self, turns: Turns, window: int) -> None:
        self._wait_for("columns", window)
        letters = self._columns.pop(window, {})
        for owner in self._plan.widths if window < self._windows else ():
            turn = turns.setdefault(self._plan.partner(owner), Turn())
            turn.assist = window
            if self._sweep.fresh:
                if (letter := letters.get(owner)) is None:
                    raise ProtocolError(f"{owner} did not send its masked columns.")
                turn.columns = (turn.columns or {}) | {owner: letter}

    def _send_beside(self, kind: str, add: Callable[[Turns, int], None], window: int) -> None:
        turns: Turns = {}
        add(turns, window)
        waiting = self._parties.play(turns, beside=True)
        self._pending[kind, window] = lambda: self.take(turns, waiting())

    def _wait_for(self, kind: str, window: int) -> None:
        if collect := self._pending.pop((kind, window), None):
            collect()
