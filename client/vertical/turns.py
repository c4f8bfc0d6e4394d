"""A party's way through one sweep, a `Turn` at a time."""

from dataclasses import dataclass, field

from ...protocol.errors import ProtocolError
from ...protocol.vertical import chain, masks
from ...protocol.vertical.messages import Move, Turn
from ...protocol.vertical.plan import Plan
from ...protocol.vertical.ring import Ring
from ...protocol.vertical.sweep import Sweep, Window, windows
from .draws import Draws, draw_count
from .first_layer import Ahead, FirstLayer, Kept
from .later_layers import LaterLayers, Tape
from .peers import Peers
from .vault import Shares, block_name


@dataclass
class Progress:
    sweep: Sweep
    start: bytes  # its first number of the chain
    batches: bytes  # the number that its batches come from
    ahead: Ahead
    tape: Tape = field(default_factory=Tape)
    window: int = 0
    step: int = -1  # within the window
    gate: int = 0  # whose result comes next
    scores: list[Ring] = field(default_factory=list)  # of a forward-only sweep, by window


@dataclass
class Course:
    """What a party carries from sweep to sweep."""

    chain: bytes = b""  # the next unused number
    shares: Shares = field(default_factory=dict)
    kept: Kept = field(default_factory=dict)
    batches: dict[str, bytes] = field(default_factory=dict)  # the last fresh sweep's number, by purpose
    progress: Progress | None = None
    count: int = 0  # of sweeps and rebases, whose numbers label masks and so must never repeat

    def claim(self, number: int) -> None:
        if number <= self.count:
            raise ProtocolError("The server asked for masks that have been used.")
        self.count = number

    def begin(self, sweep: Sweep, plan: Plan, peers: Peers) -> None:
        self.claim(sweep.number)
        start, owners = self.chain, plan.partnered_by(peers.name)
        self.chain = chain.numbers(start, draw_count(plan, sweep))[-1]
        if sweep.fresh:
            self.batches[sweep.purpose] = start
        ahead = Ahead({owner: self.shares[block_name(owner)] for owner in owners})
        self.progress = Progress(sweep, start, self.batches[sweep.purpose], ahead)
        for owner in owners if sweep.trains else ():  # where `l` ends does not depend on the data
            last = masks.partner_share(peers.server, plan, owner, sweep.number, len(windows(plan, sweep)))
            self.shares[block_name(owner)] = last


class Player:
    def __init__(self, draws: Draws, course: Course, progress: Progress) -> None:
        self.draws, self.progress = draws, progress
        self._first = FirstLayer(draws, course.shares, course.kept, progress.ahead)
        paired = len(draws.plan.layers) > 1 and draws.peers.name in draws.plan.pair
        self._later = LaterLayers(draws, course.shares, progress.tape) if paired else None
        self._paired_gates = (len(draws.gates) - draws.sweep.trains) if paired else 0

    def play(self, turn: Turn) -> Move:
        move, windows = Move(turn.serial), self.draws.windows
        if turn.mask is not None:
            move.columns = self._first.mask(windows[turn.mask])
        if turn.assist is not None:
            move.corrections = self._first.assist(windows[turn.assist], turn.columns or {})
        if turn.correct is not None:
            self._first.take_corrections(windows[turn.correct], turn.corrections)
        if turn.opening is not None and self._later:
            self._later.take_opening(self._window, turn.opening)
        if turn.result is not None:
            move.share = self._take_result(turn.result, turn.products)
        if turn.forward:
            self._next_step()
            if turn.deal is not None:
                self._first.take_deal(self._window, turn.deal)
            move.share = self._to_gate(self._first.forward(self._window, self.progress.step))
            move.opening = self._later.opening(self._window) if self._later else None
        return move

    @property
    def _window(self) -> Window:
        return self.draws.windows[self.progress.window]

    def _next_step(self) -> None:
        progress = self.progress
        progress.step, progress.gate = progress.step + 1, 0
        if progress.step == self._window.steps:
            progress.ahead.forget(progress.window)
            self.draws.forget(progress.window)
            progress.window, progress.step = progress.window + 1, 0

    def _take_result(self, result: Ring, products: Ring | None) -> Ring | None:
        progress = self.progress
        if self._later and progress.gate < self._paired_gates:
            share = self._later.advance(self._window, progress.gate, result, products)
            progress.gate += 1
            return self._to_gate(share)
        self._first.update(self._window, progress.step, result)
        return None

    def _to_gate(self, share: Ring) -> Ring | None:
        progress = self.progress
        if progress.gate < len(self.draws.gates):
            return self.draws.disguise(share, self._window, progress.step, progress.gate)
        progress.scores.append(share)
        return None
