"""Listening to a cluster run: what each role can read, beside the updates that the devices really made.

Every vector that a role receives claims to be a sum of some devices' contributions in some rounds. It is
noted as a `Reading`, after the role has taken off every seal and mask that it holds the key to. A seal that
it cannot open is read as it stands, in case it hides nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from flwr.app import Message

from .....client.cluster.member import Member
from .....client.device import Device
from .....protocol import codec, messages
from .....protocol.cluster import masks, ring
from .....protocol.cluster.job import ClusterJob
from .....protocol.cluster.messages import TRAIN, Combined, Masked, Mix, Mixed, Plan, Seeds, Setup, Unmask
from .....protocol.errors import ProtocolError
from .....protocol.keys import Card
from .....protocol.sealing import unseal, unwrap
from ...grid import FIRST_NODE
from .labels import Signatures

SERVER, CENTRE, CENTRES = "server", "centre", "server and centres"
_SAMPLED_WEIGHTS = 1024  # half from the last layers, which say most about labels, and half from anywhere

Turn = tuple[int, str]  # an exchange's serial, and a device


@dataclass(frozen=True)
class Reading:
    kind: str
    terms: dict[Turn, int]  # 1 for each contribution that it adds, -1 for each that it takes away
    values: np.ndarray


class Recording:
    """An `Intercept`. It keeps only a sample of the weights, so a large model costs it no memory."""

    def __init__(self, job: ClusterJob, devices: list[Device], trainable: int) -> None:
        self.updates: dict[Turn, np.ndarray] = {}
        self.starts: dict[Turn, np.ndarray] = {}  # what a contribution holds besides the update
        self.signatures: dict[int, np.ndarray] = {}
        self.pods: dict[str, tuple[str, ...]] = {}
        self.views: dict[str, list[Reading]] = {SERVER: [], CENTRE: [], CENTRES: []}
        self.centre = ""  # whose view is kept: the run's first
        self._job, self._devices = job, devices
        last = max(0, trainable - _SAMPLED_WEIGHTS // 2)
        others = np.random.default_rng(0).choice(last, min(last, _SAMPLED_WEIGHTS // 2), replace=False)
        self._sample = np.concatenate([others, np.arange(last, trainable)])
        self._plans: dict[Turn, Plan] = {}
        self._sent: dict[Turn, ring.Words] = {}
        self._latest: dict[str | int, Turn] = {}  # of each device, and in each exchange
        self._summed: dict[Turn, list[str]] = defaultdict(list)  # whom each centre's sum covers
        self._mixed: dict[Turn, list[str]] = {}  # and its result
        self._contribution = np.empty(0)
        self.labels: Signatures | None = None

    def __call__(self, message: Message, deliver: Callable[[Message], Message]) -> Message:
        answer = deliver(message)
        member: Any = self._devices[message.metadata.dst_node_id - FIRST_NODE].role
        request, reply = (messages.decode(one.content[messages.RECORD]) for one in (message, answer))
        if isinstance(request, Setup):
            self._watch(member)
        elif isinstance(request, Plan):
            self._take_result(member, request)
            if request.shape.task == TRAIN:
                self._begin(member, request, reply)
        elif isinstance(request, Unmask | Mix) and (
            plan := self._plans.get((request.serial, member.seat.profile.name))
        ):
            if isinstance(request, Unmask) and isinstance(reply, Combined):
                self._unmask(member, plan, request, reply)
            elif isinstance(request, Mix) and isinstance(reply, Mixed):
                self._mix(member, plan, request, reply)
        return answer

    def _watch(self, member: Member) -> None:
        contribute = member.learner.contribute

        def watched(*arguments: Any) -> Any:
            vector, score = contribute(*arguments)
            self._contribution = vector[self._sample].astype(float)
            return vector, score

        member.learner.contribute = watched  # pyright: ignore[reportAttributeAccessIssue]

    def _begin(self, member: Member, plan: Plan, reply: Any) -> None:
        """Hop 1. A mask that was used twice would cancel in a difference, so the server tries those too."""
        serial, name = turn = plan.serial, member.seat.profile.name
        self._plans[turn] = plan
        for pod in plan.pods:
            self.pods |= {card.name: tuple(card.name for card in pod) for card in pod}
        if not isinstance(reply, Masked):
            return
        start, parameters = member.learner.copy.start, self._job.share == "parameters"
        self.starts[turn] = start[self._sample].astype(float) * parameters
        self.updates[turn] = self._contribution - self.starts[turn]
        if serial not in self.signatures:
            self.labels = self.labels or Signatures([device.role for device in self._devices])
            self.signatures[serial] = self.labels.at(start, self._sample) * (-1 if parameters else 1)
        words = self._sent[turn] = reply.vector[self._sample]
        self._note([SERVER], "sent", {turn: 1}, words)
        for kind, key in ("change", name), ("difference", serial):
            other, self._latest[key] = self._latest.get(key), turn
            if other and self._sent[other].dtype == words.dtype:
                self._note([SERVER], kind, {turn: 1, other: -1}, words - self._sent[other])

    def _unmask(self, member: Member, plan: Plan, request: Unmask, reply: Combined) -> None:
        """Hop 3."""
        serial, name, keyring = plan.serial, member.seat.profile.name, member.seat.keyring
        self.centre = self.centre or name
        names = self._summed[serial, name] = list(request.seeds)
        cards: dict[str, Card] = {card.name: card for pod in plan.pods for card in pod}
        seeds = {n: unseal(keyring, cards[n], sealed, "seeds", serial) for n, sealed in request.seeds.items()}
        holders = [CENTRES, *([SERVER] if any(_holds_seeds(s.body) for s in request.seeds.values()) else [])]
        removals = {sender: self._removal(plan, content) for sender, content in seeds.items()}
        for sender, removal in removals.items():
            self._note(holders, "unmasked", {(serial, sender): 1}, self._sent[serial, sender] + removal)
        for group, masked in zip(self._groups(names), request.sums, strict=True):
            terms, words = _terms(serial, group), masked[self._sample]
            self._note([SERVER], "masked sum", terms, words)
            words = np.sum([words, *(removals[one] for one in group)], axis=0, dtype=words.dtype)
            self._note(holders + [CENTRE] * (name == self.centre), "sum", terms, words)
        if reply.parcel:
            self._note_sums(SERVER, plan, names, reply.parcel.body)

    def _mix(self, member: Member, plan: Plan, request: Mix, reply: Mixed) -> None:
        """Hop 4."""
        serial, name = turn = plan.serial, member.seat.profile.name
        self._mixed[turn] = list(self._summed[turn])
        for heard in request.heard:
            names = self._summed[serial, heard.parcel.sender.name]
            self._mixed[turn] += names
            if name == self.centre:
                body = unwrap(member.seat.keyring, heard.parcel, "sum", serial, heard.count, request.part)
                self._note_sums(CENTRE, plan, names, body)
        if reply.result:
            self._note_result(SERVER, turn, reply.result.body)

    def _take_result(self, member: Member, plan: Plan) -> None:
        if (result := plan.result) and member.seat.profile.name == self.centre:
            (parcel,) = result.parcels  # in a simulation a vector is never cut
            body = unwrap(member.seat.keyring, parcel, "result", result.serial, 0)
            self._note_result(CENTRE, (result.serial, parcel.sender.name), body)

    def _removal(self, plan: Plan, content: bytes) -> ring.Words:
        """What the seeds of one member take off its vector."""
        seeds, shape = codec.unpack(Seeds, content), plan.shape
        laid = [seeds.own, *(seeds.pairs if self._job.combine == "sum" else ())]
        vector = np.zeros(shape.vector_words, ring.word(shape.wide))
        masks.apply([-mask for mask in laid], np.zeros(shape.tally_words, np.uint64), vector)
        return vector[self._sample]

    def _groups(self, names: list[str]) -> list[list[str]]:
        return [[name] for name in names] if self._job.combine == "set" else [names] if names else []

    def _note_sums(self, role: str, plan: Plan, names: list[str], body: bytes) -> None:
        groups, size = self._groups(names), plan.shape.vector_words
        rows = np.frombuffer(body, ring.word(plan.shape.wide), len(groups) * size).reshape(-1, size)
        for group, row in zip(groups, rows, strict=True):
            self._note([role], "parcel", _terms(plan.serial, group), row[self._sample])

    def _note_result(self, role: str, turn: Turn, body: bytes) -> None:
        """A median is no sum. It follows from the sums, which the view of all centres has."""
        if self._job.mix == "mean":
            names = self._mixed[turn]
            with np.errstate(all="ignore"):
                mean = np.frombuffer(body, np.float32, len(body) // 4)[self._sample].astype(float)
            self.views[role].append(Reading("result", _terms(turn[0], names), mean * len(names)))

    def _note(self, roles: Iterable[str], kind: str, terms: dict[Turn, int], words: ring.Words) -> None:
        reading = Reading(kind, terms, ring.decode(words))
        for role in roles:
            self.views[role].append(reading)


def _terms(serial: int, names: Iterable[str]) -> dict[Turn, int]:
    return {(serial, name): 1 for name in names}


def _holds_seeds(content: bytes) -> bool:
    try:
        return bool(codec.unpack(Seeds, content))
    except ProtocolError:
        return False
