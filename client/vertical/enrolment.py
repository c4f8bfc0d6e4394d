"""From the greeting to the first step: agree on the seed, match ids, and prepare the table."""

import math
import os
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...protocol.errors import ProtocolError, SharedInputError
from ...protocol.messages import Done
from ...protocol.streams import derive, extract
from ...protocol.vertical import chain
from ...protocol.vertical.chain import Indices
from ...protocol.vertical.matching import tag_ids
from ...protocol.vertical.messages import Facts, Introduce, Match, Post, Prepare, Start, Tags
from ...protocol.vertical.ring import Ring
from ..data import Transform
from . import shares
from .member import Member, due
from .vault import Checkpoint, Vault

FEWEST_DISTINCT_ROWS = 256

_STAKES = {
    "predict": "scoring rows, which tells the label party something about its columns",
    "open": "opening the model, which shows every party the weights",
}


class Enrolment:
    def __init__(self, member: Member) -> None:
        self._member, self._state, self._seat, self._job = member, member.state, member.seat, member.job

    def introduce(self, request: Introduce) -> Post:
        state, seat, task = self._state, self._seat, self._job.task
        if state.introduction is not None:
            raise ProtocolError("The parties were introduced twice.")
        if task != "train" and task not in seat.profile.consents:
            raise SharedInputError(f"It has not consented to {_STAKES[task]}. To consent: --consent {task}")
        state.introduction = request
        state.run = seat.run.hex() if task == "train" else Vault.of_model(seat.store, self._job.trained).run
        if task != "train" or request.saved_epoch:
            self._load(request.saved_epoch)
        state.contribution = seat.profile.secret("seed", task, request.saved_epoch) + os.urandom(32)
        return Post(self._member.peers.seal_for_all(state.contribution, "contribution"))

    def match(self, request: Match) -> Tags:
        state, peers = self._state, self._member.peers
        if state.id_key:
            raise ProtocolError("The server asked to match ids twice.")
        received = peers.open_all(request.letters, "contribution")
        contributions = [received.get(name, state.contribution) for name in peers.parties]
        state.course.chain = chain.first_number(part[:32] for part in contributions)
        state.id_key = derive(extract(b"".join(part[32:] for part in contributions)), "ids")
        return Tags(self._tags[0])

    def prepare(self, request: Prepare) -> Facts:
        member, state = self._member, self._state
        if self._job.task != "open":
            self._take_matches(due(request.matched))
        if self._job.task == "train":
            self._fit()
        transform, labels = Transform.from_json(member.setup.transform), member.setup.labels
        facts = Facts(transform.width + (member.name == self._job.helper), model_id=state.run)
        facts.letters = member.peers.seal_for_all(self._distinct_rows().to_bytes(2), "distinct rows")
        if self._job.task != "train":
            facts.plan = member.plan
            return facts
        facts.ignored = [name for name in self._job.ignore or () if name in member.holdings.table]
        if labels:
            facts.output, facts.outputs, facts.label_unit = labels.output, labels.outputs, labels.unit
        return facts

    def start(self, request: Start) -> Done:
        member, state = self._member, self._state
        counts = map(int.from_bytes, member.peers.open_all(request.letters, "distinct rows").values())
        if self._job.task == "train":
            self._check_room_to_hide(math.prod(counts) * self._distinct_rows())
        if member.setup.plan is None:
            state.setup = replace(member.setup, plan=request.plan)
            member.vault.save_setup(state.setup)
            state.course.shares = shares.initial(
                request.plan, member.name, self._seat.profile.secret("weights")
            )
        elif member.setup.plan != request.plan:
            raise SharedInputError("Its stored share was made for another job or other data.")
        if self._job.task != "open":
            _ = member.rows  # made now, so that the first step is no slower than the others
        return Done()

    @cached_property
    def _tags(self) -> tuple[Ring, Indices]:
        return tag_ids(self._state.id_key, self._member.holdings.ids)

    def _load(self, epoch: int) -> None:
        state, vault = self._state, self._member.vault
        state.setup = vault.setup()
        if self._job.task != "train":
            state.course.shares = vault.model()
            return
        saved = vault.checkpoint(epoch)
        state.course.shares, state.best = (
            dict(saved.shares),
            Checkpoint(epoch, saved.best or saved.shares, None),
        )
        self._seat.report(f"Resuming after epoch {epoch}.")

    def _take_matches(self, bits: np.ndarray) -> None:
        holdings, rows = self._member.holdings, self._tags[1]
        if bits.dtype != np.uint8 or bits.shape != (math.ceil(len(rows) / 8),) or not self._state.id_key:
            raise ProtocolError("The server's list of matches is malformed.")
        matched = holdings.in_id_order(rows[np.unpackbits(bits, count=len(rows)).view(bool)])
        self._state.matched = matched.astype(np.int64)
        self._seat.report(f"{len(matched):,} of its {len(rows):,} ids are held by every party.")
        del self._tags

    def _fit(self) -> None:
        state, holdings = self._state, self._member.holdings
        matched = due(state.matched).astype(np.intp)
        split, state.course.chain = chain.numbers(state.course.chain, 1)
        if state.setup is None:
            state.setup = holdings.fit(matched, split)
        elif state.setup.fingerprint != holdings.fingerprint(matched):
            raise SharedInputError(
                "The ids in common are not those that this run began with. "
                "Resume with the same files, or start a new run."
            )

    def _distinct_rows(self) -> int:
        return min(Transform.from_json(self._member.setup.transform).distinct_rows, FEWEST_DISTINCT_ROWS)

    def _check_room_to_hide(self, distinct_rows: int) -> None:
        if distinct_rows < FEWEST_DISTINCT_ROWS and "few-rows" not in self._seat.profile.consents:
            raise SharedInputError(
                f"The parties' columns allow fewer than {FEWEST_DISTINCT_ROWS} distinct rows, so the server "
                "could work out the sizes of the weights and anonymous rows. Add columns, or let every party "
                "accept that with --consent few-rows "
                '(in a simulation: consent = ["few-rows"] under [simulate]).'
            )
