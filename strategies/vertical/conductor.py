"""The server's way through one sweep: take shares, apply the exact activation, and return it under masks."""

from collections.abc import Iterable

from ...protocol.vertical import ring
from ...protocol.vertical.messages import Deal, Move, Turn
from ...protocol.vertical.plan import LARGEST_ERROR, Plan
from ...protocol.vertical.ring import Reals, Ring
from ...protocol.vertical.sweep import Sweep, Window, extra_bits, gates, windows
from .dealer import Dealer, Triples
from .gate import Gatekeeper
from .parties import Parties
from .supply import Supply, Turns


class Conductor:
    def __init__(
        self, parties: Parties, plan: Plan, dealer: Dealer, keeper: Gatekeeper, sweep: Sweep
    ) -> None:
        self._parties, self._plan, self._sweep = parties, plan, sweep
        self._dealer, self._keeper = dealer, keeper
        self._windows, self._gates = windows(plan, sweep), gates(plan, sweep)
        self._supply = Supply(parties, plan, sweep, len(self._windows))
        self._feature_scale = plan.feature_scale * 2 ** extra_bits(sweep)
        self._error_scales = plan.error_scales(sweep.epoch).tolist() if sweep.trains else []
        self._slopes: dict[int, Reals] = {}
        self._deals: dict[int, dict[str, tuple[Deal, Ring]]] = {}
        self._triples: dict[int, tuple[Triples, Ring]] = {}  # and the products that follow the first gate

    def run(self) -> None:
        turns = self._supply.prime({name: Turn(begin=self._sweep) for name in self._parties.names})
        for window in self._windows:
            self._prepare(window.index)
            for step in range(window.steps):
                turns = self._step(turns, window, step)
            del self._deals[window.index]
        self._parties.play(turns)()
        self._supply.drain()
        if self._sweep.trains:
            self._dealer.rebase(self._sweep.number, len(self._windows))

    def _step(self, turns: Turns, window: Window, step: int) -> Turns:
        """`turns` end the last step, and what is returned ends this one."""
        deals = self._deals[window.index]
        moves = self._begin_step(turns, window, step)
        if len(self._plan.layers) > 1:
            moves = self._later_layers(moves, window)
        if not self._sweep.trains:
            return {}
        result = self._gate(len(self._gates) - 1, moves.values(), window, step)
        turns = {owner: Turn(result=result + returns[step]) for owner, (_, returns) in deals.items()}
        if step == 0:
            self._supply.correct(turns, window.index)
        return turns

    def _begin_step(self, turns: Turns, window: Window, step: int) -> dict[str, Move]:
        for name in self._parties.names:
            turns.setdefault(name, Turn()).forward = True
        if step:
            return self._parties.play(turns)()
        for owner, (deal, _) in self._deals[window.index].items():
            turns[owner].deal = deal
        self._supply.load(turns, window.index)
        waiting = self._parties.play(turns)
        self._supply.follow(window.index)
        self._prepare(window.index + 1)  # while the parties work
        moves = waiting()
        self._supply.take(turns, moves)
        return moves

    def _prepare(self, index: int) -> None:
        if index < len(self._windows) and index not in self._deals:
            window = self._windows[index]
            self._deals[index] = {
                owner: self._dealer.deal(owner, self._sweep, window) for owner in self._plan.widths
            }
            if len(self._plan.layers) > 1:
                triples = self._dealer.layers(self._sweep, window)
                self._triples[index] = triples, triples.after(0)

    def _later_layers(self, moves: dict[str, Move], window: Window) -> dict[str, Move]:
        plan, count = self._plan, len(self._gates) - self._sweep.trains
        triples, products = self._triples.pop(window.index)
        for index in range(count):
            result = self._gate(index, moves.values(), window, 0)
            turns = {
                name: Turn(
                    result=result + triples.returns[name][index], opening=moves[plan.partner(name)].opening
                )
                for name in plan.pair
            }
            turns[plan.label_party].products = products
            waiting = self._parties.play(turns)
            products = triples.after(index + 1) if index + 1 < count else None  # while the parties work
            moves = waiting()
        return moves

    def _gate(self, index: int, moves: Iterable[Move], window: Window, step: int) -> Ring:
        gate, plan, sweep = self._gates[index], self._plan, self._sweep
        shares = [ring.checked(move.share, (window.batch, gate.width)) for move in moves]
        if gate.backward:
            unit = self._error_scales[window.first_step]
            errors = self._keeper.open(
                sweep, "backward", gate.layer, shares, unit * plan.weight_scale, LARGEST_ERROR
            )
            return ring.encode(errors * self._slopes.pop(gate.layer), unit)
        scale, function = self._feature_scale * plan.weight_scale, gate.function
        values = function.centred(
            self._keeper.open(sweep, "forward", gate.layer, shares, scale, function.largest)
        )
        if gate.is_output:
            return ring.encode(values, self._error_scales[window.first_step + step])
        if sweep.trains:
            self._slopes[gate.layer] = function.slope(values)
        return ring.encode(values, self._feature_scale)
