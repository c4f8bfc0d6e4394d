"""A device in cluster gossip. protocol/cluster/messages.py lists the steps.

Whatever the server asks, a device holds to three rules:

1. It contributes only in a pod of at least its own `min_group`, whose keys carry the invite's tag.
2. It reveals its seeds once an exchange, and only if its whole pod is in the sum.
3. It never goes back to an earlier exchange.
"""

import os
from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...protocol import codec
from ...protocol.cluster import masks, messages
from ...protocol.cluster.job import ClusterJob
from ...protocol.cluster.masks import Mask
from ...protocol.cluster.messages import (
    Ahead,
    CombinedNext,
    Final,
    Joined,
    Masked,
    Mix,
    Mixed,
    Passed,
    Plan,
    Rest,
    Result,
    Reveal,
    Revealed,
    Seeds,
    Setup,
    Tail,
    Terms,
    Trained,
    Unmask,
    UnmaskNext,
)
from ...protocol.cluster.trained import DESCRIPTION, MODEL, Description, class_count
from ...protocol.errors import InputError, ProtocolError
from ...protocol.messages import Done
from ...protocol.sealing import seal, unwrap
from ..data import Examples
from ..seat import Seat
from . import centre, contribution
from .learner import Copy, Learner, open_model
from .rows import Rows, read_examples, rows_for

_MODEL, _CHECKPOINT = "cluster/trainable.tflite", "cluster/checkpoint"


@dataclass
class _State:
    terms: Terms | None = None
    copy: Copy | None = None
    plan: Plan | None = None
    taken: int = 0  # the serial of the last result
    self_seed: bytes | None = None  # between hops 1 and 2
    tail: np.ndarray | None = None  # between `Plan` and `Rest`
    combination: centre.Combination | None = None  # between hops 3 and 4
    ahead: list[Ahead] = field(default_factory=list)  # the parts that it has of the next result


class Member:
    def __init__(self, seat: Seat[ClusterJob], state: bytes | None) -> None:
        seat.job.check_min_group(seat.profile.min_group)
        self.seat, self.state = seat, codec.unpack(_State, state) if state else _State()

    def dump(self) -> bytes:
        return codec.pack(self.state)

    def handle(self, request: Any) -> Any:
        match request:
            case Setup():
                return self._set_up(request.model)
            case Terms():
                return self._accept(request)
            case Plan():
                return self._begin(request)
            case Rest():
                tail, self.state.tail = self.state.tail, None
                return Tail(np.zeros(0) if tail is None else tail)
            case Reveal():
                return self._reveal(self._current(request.serial), request)
            case Unmask():
                self.state.combination, reply = centre.combine(
                    self.seat, self._current(request.serial), request
                )
                return reply
            case UnmaskNext() if own := self.state.combination:
                plan = self._current(request.serial)
                return CombinedNext(centre.unmask(self.seat, plan, own, request.part, request.sums))
            case Mix() if own := self.state.combination:
                return self._mix(self._current(request.serial), own, request)
            case Ahead():
                return self._set_aside(request)
            case Final():
                return self._keep(request.weights)
            case Trained():
                return self._store({MODEL: request.model, DESCRIPTION: request.description})
        raise ProtocolError(f"{type(request).__name__} arrived out of turn.")

    @cached_property
    def learner(self) -> Learner:
        if (content := self.seat.store.get(_MODEL)) is None or self.state.copy is None:
            raise ProtocolError("The server has not sent its model.")
        return Learner(self.seat.job, *open_model(content), self.state.copy)

    @cached_property
    def examples(self) -> Examples:
        return self.seat.source.read(lambda path: read_examples(path, self.seat.job, self.learner.model))

    @cached_property
    def rows(self) -> Rows:
        return rows_for(self.learner.model, self.examples, self.terms.columns, self.terms.classes)

    @property
    def terms(self) -> Terms:
        if self.state.terms is None:
            raise ProtocolError("The server has not sent the fleet's columns and classes.")
        return self.state.terms

    def _set_up(self, content: bytes) -> Joined:
        seat, state = self.seat, self.state
        try:
            model, trainer = open_model(content)
        except InputError as error:
            raise ProtocolError(str(error)) from error
        if state.copy is None:
            seat.store.put(_MODEL, content)
            saved = seat.store.get(_CHECKPOINT)
            state.copy = Copy.load(saved, seat.run) if saved else None
        self.learner = Learner(seat.job, model, trainer, state.copy)
        state.copy, examples = self.learner.copy, self.examples
        named = bool(class_count(model.loss, model.outputs) and examples.class_names())
        seat.report(f"Joined with {len(examples):,} rows.")
        reached = 0 if state.copy.result is None else state.copy.round
        return Joined(seat.profile.min_group, len(examples) > 0, examples.columns, named, reached)

    def _accept(self, terms: Terms) -> Done:
        if not terms.mean_rows > 0:
            raise ProtocolError("The fleet's mean row count is not positive.")
        self.rows = rows_for(self.learner.model, self.examples, terms.columns, terms.classes)
        self.state.terms = terms
        return Done()

    def _begin(self, plan: Plan) -> Masked | Passed:
        """Hop 1."""
        seat, state, shape = self.seat, self.state, plan.shape
        contributes = self._check(plan)
        state.plan, state.self_seed, state.combination = replace(plan, result=None), None, None
        ahead, state.ahead, state.tail = state.ahead, [], None
        if plan.result and plan.result.serial > state.taken and not self._take(plan.result, ahead):
            return Passed(messages.MISSED)
        if shape.task == messages.TRAIN:
            self.learner.begin(shape.round)
            seat.store.put(_CHECKPOINT, *self.learner.copy.saved(seat.run))
        mine = self._contribution(plan) if contributes else Passed(messages.LISTENING)
        if isinstance(mine, Passed):
            return mine
        vector, tally = mine
        state.self_seed = os.urandom(32)
        own, pairs = [Mask(state.self_seed)], self._pair_masks(plan)
        if seat.job.combine == "set":
            masks.apply(pairs, tally)
            pairs = []
        masks.apply(own + pairs, tally, vector)
        head = vector[: vector.size - shape.tail_words]
        state.tail = vector[head.size :] if shape.tail_words else None
        return Masked(head, tally)

    def _check(self, plan: Plan) -> bool:
        """Whether the plan asks this device to contribute."""
        own, last = self.seat.keyring.card, self.state.plan
        cards = [card for pod in plan.pods for card in pod]
        if last and plan.serial <= last.serial:
            raise ProtocolError("A plan for an earlier exchange arrived.")
        if len({card.name for card in cards}) < len(cards) or plan.shape.fleet < max(1, len(cards)):
            raise ProtocolError("The plan lists a device twice, or more devices than the fleet has.")
        if not 1 <= plan.shape.parts <= messages.MAX_PARTS:
            raise ProtocolError(f"A vector cannot have {plan.shape.parts} parts.")
        if any(own in pod and len(pod) < self.seat.profile.min_group for pod in plan.pods):
            raise ProtocolError(f"The plan puts this device in a pod of under {self.seat.profile.min_group}.")
        if own not in cards and own not in plan.listeners:
            raise ProtocolError("The plan does not hold this device's key: the server swapped it.")
        return own in cards and len(self.examples) > 0

    def _take(self, result: Result, ahead: list[Ahead]) -> bool:
        """Whether all its parts are here."""
        early = [one.parcel for one in ahead if one.serial == result.serial][: result.ahead]
        if len(early) < result.ahead or not early + result.parcels:
            return False
        bodies = (
            unwrap(self.seat.keyring, parcel, "result", result.serial, part)
            for part, parcel in enumerate(early + result.parcels)
        )
        parts = [np.frombuffer(body, np.float32, len(body) // 4) for body in bodies]
        self.learner.take(parts[0] if len(parts) == 1 else np.concatenate(parts), result.parameters)
        self.state.taken = result.serial
        return True

    def _set_aside(self, part: Ahead) -> Done:
        self.state.ahead = [*self.state.ahead, part][-messages.MAX_PARTS :]
        return Done()

    def _contribution(self, plan: Plan) -> contribution.Contribution:
        shape, learner = plan.shape, self.learner
        if shape.task == messages.CENSUS:
            return contribution.count(self.examples, learner.model, plan)
        if shape.task == messages.AVERAGE:
            return contribution.average(learner, shape)
        rng = np.random.default_rng(int.from_bytes(self.seat.profile.secret(shape.task, shape.round)))
        weight = len(self.rows) / self.terms.mean_rows
        if shape.task == messages.EVALUATE:
            return contribution.evaluate(learner, self.rows, weight, shape, rng)
        return contribution.train(learner, self.rows, weight, plan, rng, self.seat.report)

    def _reveal(self, plan: Plan, request: Reveal) -> Revealed:
        """Hop 2."""
        seed, self.state.self_seed = self.state.self_seed, None
        pods = dict(enumerate(plan.pods))
        arrived = {card.name for index in request.arrived for card in pods.get(index, ())}
        cards = {card.name: card for pod in [plan.listeners, *plan.pods] for card in pod}
        if seed is None or self.seat.profile.name not in arrived or request.centre not in cards:
            raise ProtocolError("The server asked for seeds that this device may not reveal.")
        seeds = codec.pack(Seeds(Mask(seed), self._pair_masks(plan, but=arrived)))
        return Revealed(seal(self.seat.keyring, cards[request.centre], seeds, "seeds", plan.serial))

    def _mix(self, plan: Plan, own: centre.Combination, request: Mix) -> Mixed:
        """Hop 4. A result in parts is not sent back to its centre."""
        reply = centre.mix(self.seat, plan, own, request)
        if reply.result and plan.shape.parts > 1:
            self._set_aside(Ahead(plan.serial, reply.result))
        if own.mixed == plan.shape.parts:
            self.state.combination = None
        return reply

    def _keep(self, weights: np.ndarray) -> Done:
        model, terms = self.learner.model, self.terms
        if weights.shape != model.initial.shape or weights.dtype != np.float32:
            raise ProtocolError("The final model has the wrong size.")
        self.learner.adopt(weights)
        description = Description.of(model, self.seat.job.label, terms.columns, terms.classes)
        return self._store(description.files(model, weights))

    def _store(self, files: dict[str, bytes]) -> Done:
        for name, content in files.items():
            self.seat.store.put(name, content)
        return Done()

    def _current(self, serial: int) -> Plan:
        if self.state.plan is None or self.state.plan.serial != serial:
            raise ProtocolError("A message of another exchange arrived.")
        return self.state.plan

    def _pair_masks(self, plan: Plan, but: Container[str] = ()) -> list[Mask]:
        contributors = [card for pod in plan.pods for card in pod]
        return masks.pair_masks(self.seat.keyring, contributors, plan.serial, plan.shape.round, but)
