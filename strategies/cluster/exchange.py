"""The server's side of one exchange. It adds what is masked and forwards what is sealed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from random import Random
from typing import Any

import numpy as np
from flwr.app import Message

from ...protocol.cluster import messages, ring
from ...protocol.cluster.job import ClusterJob
from ...protocol.cluster.messages import Masked, Passed, Plan, Rest, Result, Reveal, Revealed, Shape, Tail
from ...protocol.cluster.targets import Targets
from ..fleet import MALFORMED, Fleet, Missing
from .gossip import Gossip
from .roster import Cluster, Roster
from .table import Table

_PASSES = {
    messages.LISTENING: "it only took the result: it is new, or its pod is not whole",
    messages.TOO_LARGE: "its update was too large",
    messages.NOT_FINITE: "its update was not finite",
    messages.MISSED: "a part of its last result did not reach it",
    messages.NO_RESULT: "it never received a result",
}
_LOST_A_MEMBER = "its cluster lost a member before its sum was unmasked"


class Exchange:
    """Send `plans`, give the replies to `gather`, then call `complete`."""

    def __init__(
        self,
        fleet: Fleet,
        job: ClusterJob,
        roster: Roster,
        clusters: list[Cluster],
        serial: int,
        shape: Shape,
        rng: Random,
    ) -> None:
        self.fleet, self.job, self.roster = fleet, job, roster
        self.clusters, self.serial, self.shape, self._rng = clusters, serial, shape, rng
        self.cards = dict(fleet.cards)
        self.answered: set[str] = set()
        self.passed: dict[str, str] = {}
        self.sat_out: dict[str, str] = {}  # why each device is not in a sum
        self.refusals: dict[str, Missing] = {}
        self.tables: list[Table] = []
        self.targets: Targets = {}
        self.results: dict[str, Result] = {}
        self.total: ring.Words | None = None  # the fleet's tally
        self.counted = 0  # how many devices are in it
        self._masked: dict[str, Masked] = {}
        self._tails: Iterator[tuple[str, Tail | Missing]] = iter(())

    def plans(self, held: Mapping[str, Result]) -> list[Message]:
        plans = {}
        for cluster in self.clusters:
            pods = [[self.cards[name] for name in pod] for pod in cluster.pods]
            listeners = [self.cards[name] for name in cluster.listeners]
            for name in cluster.members:
                result = self._unsent(name, held[name]) if name in held else None
                plans[name] = Plan(self.serial, self.shape, pods, listeners, result)
        return self.fleet.address(plans)

    def gather(self, replies: Iterable[Message]) -> None:
        """Hop 1."""
        asked = [name for cluster in self.clusters for name in cluster.members]
        if self.shape.tail_words:
            able = (name for cluster in self.clusters for pod in cluster.pods for name in pod)
            self._tails = self.fleet.post(dict.fromkeys(able, Rest(self.serial)), Tail, trailing=True, hops=2)
        head_words = self.shape.vector_words - self.shape.tail_words
        for name, reply in self.fleet.read(asked, replies, (Masked, Passed)):
            if (
                isinstance(reply, Masked)
                and self._fits(reply.vector, head_words)
                and self.shape.is_tally(reply.tally)
            ):
                self._masked[name] = reply
            elif isinstance(reply, Passed) and reply.why in _PASSES:
                self.passed[name], self.sat_out[name] = reply.why, _PASSES[reply.why]
            else:
                self._lose(name, reply)
                continue
            self.answered.add(name)

    @property
    def overflowed(self) -> bool:
        """Whether to start over in the wide ring. No seed has been revealed, so nothing can be unmasked."""
        return messages.TOO_LARGE in self.passed.values() and not self.shape.wide

    def complete(self) -> None:
        """Hops 2 to 4."""
        for cluster in self.clusters:
            if answered := [name for name in cluster.members if name in self.answered]:
                arrived = [
                    i for i, pod in enumerate(cluster.pods) if all(name in self._masked for name in pod)
                ]
                centre = self.roster.centre_of(self.job, cluster, answered, self._rng)
                contributors = [name for index in arrived for name in cluster.pods[index]]
                self.tables.append(Table(cluster, self.cards[centre], arrived, contributors))
        for name in self._masked.keys() - {name for table in self.tables for name in table.contributors}:
            self.sat_out[name] = "another device of its pod was missing"
        self._reveal()
        self._add_up()
        if any(table.contributors for table in self.tables):
            self._gossip()

    def _lose(self, name: str, reply: Any) -> None:
        if not isinstance(reply, Missing):
            self.fleet.forget(name)
            reply = MALFORMED
        elif reply.refused:
            self.refusals[name] = reply
        self.sat_out[name] = reply.reason

    def _drop(self, table: Table, why: str) -> None:
        self.tables.remove(table)
        self.sat_out = dict.fromkeys(table.cluster.members, why) | self.sat_out

    def _unsent(self, name: str, result: Result) -> Result:
        """Of the last exchange's parts, the centre has kept all and the others were sent all but one."""
        if len(result.parcels) == 1 or result.serial != self.serial - 1:
            return result
        ahead = len(result.parcels) - (result.parcels[0].sender.name != name)
        return replace(result, parcels=result.parcels[ahead:], ahead=ahead)

    def _reveal(self) -> None:
        """Hop 2."""
        requests = {
            name: Reveal(self.serial, table.arrived, table.centre)
            for table in self.tables
            for name in table.contributors
        }
        replies = self.fleet.ask(requests, Revealed)
        for table in list(self.tables):
            for name in table.contributors:
                if isinstance(reply := replies[name], Revealed):
                    table.seeds[name] = reply.seeds
                else:
                    self._lose(name, reply)
            if len(table.seeds) < len(table.contributors):
                self._drop(table, _LOST_A_MEMBER)

    def _add_up(self) -> None:
        tails, masked, self._masked = self._take_tails(), self._masked, {}
        for table in list(self.tables):
            if not tails.keys() >= set(table.contributors):
                self._drop(table, _LOST_A_MEMBER)
            elif names := table.contributors:
                groups = [names] if self.job.combine == "sum" else [[name] for name in names]
                table.tally = reduce(np.add, [masked[name].tally for name in names])
                table.sums = [
                    _add([(masked.pop(name).vector, tails[name]) for name in group]) for group in groups
                ]

    def _take_tails(self) -> dict[str, ring.Words]:
        """Those who have revealed their seeds sent their tails before, so this waits for nobody."""
        wanted = {name for table in self.tables for name in table.contributors}
        if not self.shape.tail_words:
            return dict.fromkeys(wanted, np.zeros(0, ring.word(self.shape.wide)))
        tails, replies, self._tails = {}, self._tails, iter(())
        while wanted:
            name, reply = next(replies)
            if isinstance(reply, Tail) and self._fits(reply.vector, self.shape.tail_words):
                tails[name] = reply.vector
            elif name in wanted:
                self._lose(name, reply)
            wanted.discard(name)
        return tails

    def _gossip(self) -> None:
        """Hops 3 and 4."""
        last = self.roster.last_targets
        gossip = Gossip(self.fleet, self.job, self.serial, self.shape, self.tables, last, self._rng)
        self.results = gossip.run()
        self.targets, self.total, self.counted = gossip.targets, gossip.total, gossip.counted
        for table, reply in gossip.lost.items():
            self._lose(table.centre, reply)
            self._drop(table, "its cluster lost its centre")

    def _fits(self, vector: np.ndarray, words: int) -> bool:
        return (vector.dtype, vector.shape) == (ring.word(self.shape.wide), (words,))


def _add(vectors: list[tuple[ring.Words, ring.Words]]) -> ring.Words:
    """The sum of vectors that each came as a head and a tail."""
    total = np.concatenate(vectors[0])
    for head, tail in vectors[1:]:
        total[: head.size] += head
        total[head.size :] += tail
    return total
