"""A data party: a message in, a reply out. `protocol/vertical/messages.py` lists them in order."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...protocol import codec
from ...protocol.errors import ProtocolError
from ...protocol.messages import Done
from ...protocol.vertical import messages as m
from ...protocol.vertical.job import VerticalJob
from ...protocol.vertical.sweep import PREDICT
from ..data.predictions import csv_bytes
from ..seat import Seat
from . import opening, shares
from .enrolment import Enrolment
from .member import Member, State, due
from .vault import Checkpoint

PREDICTIONS = "predictions.csv"


class Party:
    def __init__(self, seat: Seat[VerticalJob], state: bytes | None) -> None:
        self._seat, self._state = seat, codec.unpack(State, state) if state else State()
        self._member = member = Member(seat, self._state)
        enrolment = Enrolment(member)
        joining = {m.Introduce: enrolment.introduce, m.Prepare: enrolment.prepare, m.Start: enrolment.start}
        sweeping = {
            m.Match: enrolment.match,
            m.Rebase: self._rebase,
            m.Rebased: self._follow,
            m.Turn: self._turn,
        }
        tasks = {
            "train": sweeping
            | {m.Score: self._score, m.Tally: self._tally, m.Save: self._save, m.Finish: self._finish},
            "predict": sweeping | {m.Reveal: self._reveal, m.Deliver: self._take_scores},
            "open": {m.Disclose: self._disclose, m.Publish: self._publish, m.Deliver: self._take_model},
        }
        # A party answers only for the task that its owner agreed to.
        self._handlers: dict[type, Callable[[Any], Any]] = joining | tasks[seat.job.task]

    def handle(self, request: Any) -> Any:
        if (handler := self._handlers.get(type(request))) is None:
            raise ProtocolError(f"A {type(request).__name__} message has no place in this task.")
        return handler(request)

    def dump(self) -> bytes:
        return codec.pack(self._state)

    def _rebase(self, request: m.Rebase) -> m.Post:
        member, course = self._member, self._state.course
        course.claim(request.number)
        self._state.rebase = request
        secret = self._seat.profile.secret(
            "rebase", due(self._state.introduction).saved_epoch, request.number
        )
        return m.Post(shares.rebase(member.plan, member.peers, course.shares, request, secret))

    def _follow(self, request: m.Rebased) -> Done:
        member, state = self._member, self._state
        shares.follow(member.plan, member.peers, state.course.shares, due(state.rebase), request.letters)
        state.rebase = None
        return Done()

    def _turn(self, turn: m.Turn) -> m.Move:
        if turn.serial != self._state.turns + 1:
            raise ProtocolError("A step arrived twice or out of order.")
        self._state.turns = turn.serial
        if turn.begin:
            if (turn.begin.purpose == PREDICT) != (self._seat.job.task == "predict"):
                raise ProtocolError("The server asked for a sweep that has no place in this task.")
            self._member.begin(turn.begin)
        try:
            return self._member.player.play(turn)
        except LookupError as error:
            raise ProtocolError("A step arrived before what it needs.") from error

    def _score(self, request: m.Score) -> m.Scores:
        return self._member.scoring.score(request.part)

    def _tally(self, request: m.Tally) -> m.Sums:
        return self._member.scoring.tally(request.part, request.score_terms)

    def _save(self, request: m.Save) -> Done:
        member, state = self._member, self._state
        saved = shares.rerandomised(member.plan, member.peers, state.course.shares, request.epoch)
        if request.best:
            state.best = Checkpoint(request.epoch, saved, None)
        earlier = None if request.best else due(state.best).shares
        member.vault.save_checkpoint(Checkpoint(request.epoch, saved, earlier))
        return Done()

    def _finish(self, request: m.Finish) -> Done:
        self._member.vault.save_model(due(self._state.best))
        metrics = ", ".join(f"{name} {value:.4g}" for name, value in request.metrics.items())
        self._seat.report(f"Its share of the model is saved. Metrics: {metrics}.")
        return Done()

    def _reveal(self, request: m.Reveal) -> m.Post:
        return m.Post(self._member.scoring.reveal(request.part))

    def _take_scores(self, request: m.Deliver) -> Done:
        member, state = self._member, self._state
        state.predictions[request.part :] = [member.scoring.gather(request.part, request.letters)]
        if len(state.predictions) == len(member.scoring.parts):
            matched, ids = due(state.matched), member.holdings.ids
            scores = np.concatenate(state.predictions)[matched.argsort()]  # in the order of its file
            columns = {member.job.id: [ids[row] for row in np.sort(matched).tolist()]}
            self._seat.store.put(
                PREDICTIONS, csv_bytes(columns | due(member.setup.labels).predictions(scores))
            )
            self._report_file(f"Predictions for {len(matched):,} of its {len(ids):,} rows are", PREDICTIONS)
        return Done()

    def _disclose(self, _: m.Disclose) -> m.Post:
        return m.Post(opening.disclose(self._member.plan, self._member.peers, self._state.course.shares))

    def _publish(self, request: m.Publish) -> m.Post:
        member, state = self._member, self._state
        state.piece = opening.own_piece(
            member.plan, member.peers, member.setup, state.course.shares, request.letters
        )
        return m.Post(member.peers.seal_for_all(codec.pack(state.piece), "piece"))

    def _take_model(self, request: m.Deliver) -> Done:
        member = self._member
        name, content = opening.assemble(member.plan, member.peers, due(self._state.piece), request.letters)
        self._seat.store.put(name, content)
        self._report_file("The opened model is", name)
        return Done()

    def _report_file(self, subject: str, name: str) -> None:
        if folder := getattr(self._seat.store, "folder", None):
            self._seat.report(f"{subject} in {folder / name}.")
