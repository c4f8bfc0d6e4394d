"""What a party is made of: its state between messages, and the caches that follow from it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ...protocol.errors import ProtocolError
from ...protocol.vertical.job import VerticalJob
from ...protocol.vertical.messages import Introduce, Rebase
from ...protocol.vertical.plan import Plan
from ...protocol.vertical.ring import Reals
from ...protocol.vertical.sweep import PREDICTION_BITS, Sweep
from ..seat import Seat
from .draws import Draws
from .holdings import Holdings, Rows
from .opening import Piece
from .peers import Peers
from .scoring import Scoring
from .turns import Course, Player
from .vault import Checkpoint, Setup, Vault

T = TypeVar("T")


@dataclass
class State:
    introduction: Introduce | None = None
    contribution: bytes = b""  # its part of the seed, then of the id key
    id_key: bytes = b""
    run: str = ""  # whose files it uses
    matched: NDArray[np.int64] | None = None  # rows of its table, in the order of their ids
    setup: Setup | None = None
    course: Course = field(default_factory=Course)
    rebase: Rebase | None = None  # half done
    best: Checkpoint | None = None
    turns: int = 0
    predictions: list[Reals] = field(default_factory=list)
    piece: Piece | None = None


class Member:
    """A property that is needed before its time raises a ProtocolError."""

    def __init__(self, seat: Seat[VerticalJob], state: State) -> None:
        self.seat, self.state, self.job, self.name = seat, state, seat.job, seat.profile.name
        self.holdings = Holdings(seat, lambda: state.setup)

    @cached_property
    def peers(self) -> Peers:
        introduction = due(self.state.introduction)
        return Peers(self.job, self.seat.keyring, introduction.cards, introduction.server_key)

    @property
    def vault(self) -> Vault:
        return Vault(self.seat.store, self.state.run)

    @property
    def setup(self) -> Setup:
        return due(self.state.setup)

    @property
    def plan(self) -> Plan:
        return due(self.setup.plan)

    @cached_property
    def rows(self) -> Rows:
        plan, setup, matched = self.plan, self.setup, due(self.state.matched).astype(np.intp)
        predicting, everyone, features = self.job.task == "predict", np.arange(len(matched)), None
        if self.name in plan.widths:
            bits = plan.feature_bits + PREDICTION_BITS * predicting
            features = self.holdings.features(setup, matched, bits, bias=self.name == plan.helper)
        if predicting:
            return Rows(features, setup.labels, None, everyone[:0], everyone)
        values = setup.labels.read(self.holdings.table, self.job.label, matched) if setup.labels else None
        scored = setup.scored.astype(np.intp)
        return Rows(features, setup.labels, values, np.delete(everyone, scored[: plan.held_rows]), scored)

    def begin(self, sweep: Sweep) -> None:
        self.state.course.begin(sweep, self.plan, self.peers)
        for cache in "player", "scoring":
            self.__dict__.pop(cache, None)

    @cached_property
    def player(self) -> Player:
        progress = due(self.state.course.progress)
        draws = Draws(self.peers, self.plan, self.rows, progress.sweep, progress.start, progress.batches)
        return Player(draws, self.state.course, progress)

    @cached_property
    def scoring(self) -> Scoring:
        return Scoring(self.player.draws, self.player.progress.scores)


def due(value: T | None) -> T:
    if value is None:
        raise ProtocolError("A message arrived out of turn.")
    return value
