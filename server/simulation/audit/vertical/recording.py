"""Listening to a vertical run: what each role can read at each step, beside the rows' real values.

This is the one file of the audit that looks inside a party. It does so for the truth, and for the keys
that the party holds anyway.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from flwr.app import Message

from .....client.device import Device
from .....protocol import codec, messages
from .....protocol.vertical import chain, masks, ring
from .....protocol.vertical import messages as m
from .....protocol.vertical.ring import Ring
from ...grid import FIRST_NODE

SERVER = ""  # no party has this name
MOST_COLUMNS = 128  # that are kept of any array that a role receives

Place = tuple[int, int, int]  # a sweep, a window and a step; validation's scores have window -1


@dataclass
class Crossing:
    """One visit to the gate. `order[i]` says which entry of `clean` the i-th entry of `seen` came from."""

    function: str  # the activation, or "backward", or "scores" in validation
    is_output: bool
    order: np.ndarray
    scale: float
    sent: Ring | None = None
    bare: Ring | None = None

    def add(self, sent: Ring, bare: Ring) -> None:
        """A party's share as the server gets it, and before the shuffle, the signs and the dither."""
        self.sent = sent if self.sent is None else self.sent + sent
        self.bare = bare if self.bare is None else self.bare + bare

    @property
    def seen(self) -> np.ndarray:
        assert self.sent is not None
        return ring.decode(self.sent, self.scale)

    @property
    def clean(self) -> np.ndarray:
        assert self.bare is not None
        return ring.decode(self.bare, self.scale)


@dataclass
class Step:
    labels: np.ndarray = field(default_factory=lambda: np.empty(0))
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    crossings: dict[int, Crossing] = field(default_factory=dict)
    readable: dict[str, dict[Hashable, np.ndarray]] = field(default_factory=lambda: defaultdict(dict))
    """By role: whatever it received with a line for each row, and that no mask hides."""


class Recording:
    """An `Intercept`."""

    def __init__(self, devices: list[Device]) -> None:
        self.steps: dict[Place, Step] = defaultdict(Step)
        self.enrolment: dict[str, bytes] = defaultdict(bytes)  # what a role got while ids were matched
        self._devices = {FIRST_NODE + index: device for index, device in enumerate(devices)}
        self._earlier: dict[Hashable, Ring] = {}
        self._changes: dict[tuple[str, Place, int], Ring] = {}  # what a party adds to a gate's result

    def members(self) -> dict[str, Any]:
        return {device.profile.name: _member(device) for device in self._devices.values()}

    def id_keys(self) -> dict[str, list[bytes]]:
        """The keys that each role can tag an id with. The server tries the trivial ones, and has the real
        one if the parties' contributions to it passed by in the clear."""
        states = {name: member.state for name, member in self.members().items()}
        key, relayed = next(iter(states.values())).id_key, self.enrolment[SERVER]
        exposed = key in relayed or all(state.contribution in relayed for state in states.values())
        return {SERVER: [b"", bytes(32), *([key] if exposed else [])]} | {name: [b"", key] for name in states}

    def __call__(self, message: Message, deliver: Callable[[Message], Message]) -> Message:
        device = self._devices[message.metadata.dst_node_id]
        request = messages.decode(message.content[messages.RECORD])
        if isinstance(request, m.Turn) and not request.begin:
            self._receive(_member(device), request)
        answer = deliver(message)
        reply = messages.decode(answer.content[messages.RECORD])
        if isinstance(reply, m.Move):
            self._send(_member(device), request, reply)
        elif isinstance(request, m.Score) and isinstance(reply, m.Scores) and request.part == 0:
            self._score(_member(device), reply)
        elif isinstance(request, m.Tally) and request.part == 0:
            self._tally(_member(device), request)
        elif isinstance(request, m.Introduce | m.Match | m.Prepare | m.Start):
            self.enrolment[device.profile.name] += codec.pack(request)
            self.enrolment[SERVER] += codec.pack(reply)
        return answer

    def _receive(self, member: Any, turn: m.Turn) -> None:
        """A party opens its letters, and takes the shuffle off the gate's result."""
        draws, progress, peers = member.player.draws, member.player.progress, member.peers
        plan, sweep, name, last = draws.plan, draws.sweep, member.name, len(draws.gates) - 1
        if not sweep.trains:
            return
        for owner, letter in (turn.columns or {}).items():
            window = draws.windows[turn.assist]
            content = peers.open(owner, letter, "E", sweep.number, window.index)
            for step, rows in enumerate(ring.split(content, [window.shape(plan.widths[owner])])[0]):
                self._note(name, ("columns", owner), (sweep.number, window.index, step), rows)
        if turn.corrections:
            window = draws.windows[turn.correct]
            content = peers.open(
                plan.partner(name), turn.corrections, "corrections", sweep.number, window.index
            )
            for step, rows in enumerate(_ending(content, [window.shape(plan.layers[0])])[0]):
                self._expect(name, (sweep.number, window.index, step), last, rows)
        window, place = draws.windows[progress.window], (sweep.number, progress.window, progress.step)
        if turn.opening:
            content = peers.open(plan.partner(name), turn.opening, "opening", sweep.number, window.index)
            for index, rows in enumerate(_ending(content, masks.paired_shapes(plan, sweep, window))):
                self._expect(name, place, index, rows)
        if turn.result is not None:
            index = progress.gate if name in plan.pair else last
            result = draws.shuffle(window, index).undo(turn.result, progress.step)
            self._note(name, ("result", index), place, result)
            self._note(name, ("corrected", index), place, result + self._changes.pop((name, place, index)))

    def _send(self, member: Any, turn: m.Turn, move: m.Move) -> None:
        """The server gets a share. It also reads a sealed `E` as it stands, and adds its own `U`."""
        draws, progress, name = member.player.draws, member.player.progress, member.name
        plan, sweep = draws.plan, draws.sweep
        if not sweep.trains:
            return
        if move.columns:
            window = draws.windows[turn.mask]
            mask = masks.column_mask(member.peers.server, sweep, window, plan.widths[name])
            body = np.frombuffer(move.columns.body, np.uint64, mask.size).reshape(mask.shape)
            for step, rows in enumerate(body + mask):
                self._note(SERVER, ("columns", name), (sweep.number, window.index, step), rows)
        if move.share is None:
            return
        window, at, index = draws.windows[progress.window], progress.step, progress.gate
        place, gate, shuffle = (
            (sweep.number, window.index, at),
            draws.gates[index],
            draws.shuffle(window, index),
        )
        step, unit = self.steps[place], plan.error_scales(sweep.epoch)[window.first_step + at]
        if index == 0 and name in plan.widths:
            step.columns[name] = draws.block(window)[at].view(np.int64).astype(np.float32)
        if index == 0 and name == plan.label_party:
            centre = draws.gates[len(plan.layers) - 1].function.centre
            step.labels = ring.decode(draws.targets(window)[at], unit) + centre
        function = "backward" if gate.backward else plan.output if gate.is_output else plan.activation
        scale = unit * plan.weight_scale if gate.backward else draws.score_scale
        crossing = step.crossings.setdefault(
            index, Crossing(function, gate.is_output, shuffle.order[at], scale)
        )
        pad = draws.disguise(np.zeros_like(move.share), window, at, index)
        crossing.add(move.share, shuffle.undo(move.share - pad, at))
        self._note(SERVER, ("share", name, index), place, move.share)

    def _score(self, member: Any, scores: m.Scores) -> None:
        draws, name = member.player.draws, member.name
        place, rows = (draws.sweep.number, -1, 0), draws.rows.scored[: len(scores.share)]
        step = self.steps[place]
        order = chain.entry_order(draws.score_number(0), 1, *scores.share.shape, keep_rows=True)[0]
        crossing = step.crossings.setdefault(0, Crossing("scores", True, order, draws.score_scale))
        crossing.add(scores.share, np.concatenate(member.player.progress.scores)[: len(rows)])
        self._note(SERVER, ("share", name), place, scores.share)
        if scores.label_terms is not None:
            step.labels = draws.rows.targets(rows)
            step.columns = {
                other.name: other.rows.block(rows).view(np.int64).astype(np.float32)
                for other in self.members().values()
                if other.name in draws.plan.widths
            }
            self._note(SERVER, "label terms", place, scores.label_terms[0])

    def _tally(self, member: Any, tally: m.Tally) -> None:
        place = member.player.draws.sweep.number, -1, 0
        shuffle = chain.Shuffle(self.steps[place].crossings[0].order[None], None)
        self._note(member.name, "score terms", place, shuffle.undo(tally.score_terms[0]))

    def _expect(self, name: str, place: Place, index: int, change: Ring) -> None:
        self._changes[name, place, index] = change
        self._note(name, ("correction", index), place, change)

    def _note(self, role: str, source: Hashable, place: Place, rows: Ring) -> None:
        """A mask that was used twice would cancel against the last step, window or sweep, so those are
        tried too. A masked number is as small as an honest one once in 64 times, and a whole array never."""
        rows = rows[:, :MOST_COLUMNS].copy()
        forms = {"as it is": rows}
        for since, key in {"step": (), "window": place[2:], "sweep": place[1:]}.items():
            earlier, self._earlier[role, source, key] = self._earlier.get((role, source, key)), rows
            if earlier is not None and earlier.shape == rows.shape:
                forms[since] = rows - earlier
        for form, words in forms.items():
            values = words.view(np.int64)
            if max(int(values.max()), -int(values.min())) < 2 << ring.LIMIT_BITS:
                self.steps[place].readable[role][source, form] = values.astype(float)


def _member(device: Device) -> Any:
    return device.role._member  # pyright: ignore[reportAttributeAccessIssue, reportOptionalMemberAccess]


def _ending(content: bytes, shapes: list[tuple[int, ...]]) -> list[Ring]:
    """The arrays that a letter ends with. Those before them concern weights, and have no line for a row."""
    return ring.split(content[-8 * sum(int(np.prod(shape)) for shape in shapes) :], shapes)
