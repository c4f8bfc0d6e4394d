"""The server's side of one exchange. It adds what is masked and forwards what is sealed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np
from flwr.app import Message

from ...protocol.cluster import messages, ring
from ...protocol.cluster.job import ClusterJob
from ...protocol.cluster.messages import (
    Combined,
    Heard,
    Masked,
    Mix,
    Mixed,
    Pad,
    Passed,
    Plan,
    Result,
    Reveal,
    Revealed,
    Shape,
    Unmask,
)
from ...protocol.cluster.targets import Targets, choices_of, draw_by_server, public_order
from ...protocol.sealing import Sealed
from ..fleet import MALFORMED, Fleet, Missing
from .limits import ROOM
from .roster import Cluster, Roster

_PASSES = {
    messages.LISTENING: "it only took the result: it is new, or its pod is not whole",
    messages.TOO_LARGE: "its update was too large",
    messages.NOT_FINITE: "its update was not finite",
    messages.NO_RESULT: "it never received a result",
}


@dataclass(eq=False)
class Table:
    """A cluster during one exchange."""

    cluster: Cluster
    centre: str
    arrived: list[int]
    contributors: list[str]
    seeds: dict[str, Sealed] = field(default_factory=dict)
    tally: ring.Words | None = None  # its sum, under its centre's pad
    heard: list[Heard] = field(default_factory=list)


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

    def plans(self, held: Mapping[str, Result]) -> list[Message]:
        plans = {}
        for cluster in self.clusters:
            pods = [[self.cards[name] for name in pod] for pod in cluster.pods]
            listeners = [self.cards[name] for name in cluster.listeners]
            for name in cluster.members:
                plans[name] = Plan(self.serial, self.shape, pods, listeners, held.get(name))
        return self.fleet.address(plans)

    def gather(self, replies: Iterable[Message]) -> None:
        """Hop 1."""
        asked = [name for cluster in self.clusters for name in cluster.members]
        for name, reply in self.fleet.read(asked, replies, (Masked, Passed)):
            if isinstance(reply, Masked) and self._well_formed(reply):
                self._masked[name] = reply
            elif isinstance(reply, Passed) and reply.why in _PASSES:
                self.passed[name], self.sat_out[name] = reply.why, _PASSES[reply.why]
            else:
                self._lose(name, reply)
                continue
            self.answered.add(name)

    def complete(self) -> None:
        for cluster in self.clusters:
            if answered := [name for name in cluster.members if name in self.answered]:
                arrived = [
                    i for i, pod in enumerate(cluster.pods) if all(name in self._masked for name in pod)
                ]
                centre = self.roster.centre_of(self.job, cluster, answered, self._rng)
                self.tables.append(
                    Table(cluster, centre, arrived, [n for i in arrived for n in cluster.pods[i]])
                )
        for name in self._masked.keys() - {name for table in self.tables for name in table.contributors}:
            self.sat_out[name] = "another device of its pod was missing"
        self._reveal()
        if any(table.contributors for table in self.tables):
            collector = self._rng.choice(self.tables).centre
            self._mix(self._unmask(collector), collector)
        self._masked.clear()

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
                self._drop(table, "its cluster lost a member before its sum was unmasked")

    def _unmask(self, collector: str) -> list[Pad]:
        """Hop 3."""
        last, tables = self.roster.last_targets, {table.centre: table for table in self.tables}
        offered, requests = self._offer_targets(list(tables)), {}
        for centre, table in tables.items():
            masked = [self._masked.pop(name) for name in table.contributors]
            table.tally = _add([one.tally for one in masked]) if masked else None
            vectors = [one.vector for one in masked]
            sums = [_add(vectors)] if vectors and self.job.combine == "sum" else vectors
            centres = [self.cards[name] for name in offered[centre]]
            requests[centre] = Unmask(
                self.serial, sums, table.seeds, self.cards[collector], centres, last.get(centre, [])
            )
        replies, pads = self.fleet.ask(requests, Combined), []
        for centre, table in tables.items():
            reply = replies[centre]
            if not isinstance(reply, Combined) or not self._in_order(table, reply, offered[centre]):
                self._lose(centre, reply)
                self._drop(table, "its cluster lost its centre")
                continue
            if table.tally is not None:
                table.tally += reply.padded_masks
                pads.append(Pad(self.cards[centre], reply.pad))
            if reply.parcel:
                self.targets[centre] = list(reply.parcel.keys)
                for target in reply.parcel.keys:
                    tables[target].heard.append(Heard(len(table.contributors), reply.parcel.only_for(target)))
        return pads

    def _mix(self, pads: list[Pad], collector: str) -> None:
        """Hop 4."""
        training = self.shape.task == messages.TRAIN
        tables = {table.centre: table for table in self.tables if training or table.centre == collector}
        tallies = [table.tally for table in self.tables if table.tally is not None]
        counted = sum(len(table.contributors) for table in self.tables)
        requests = {
            centre: Mix(self.serial, _fitting(table.heard), pads if centre == collector else [])
            for centre, table in tables.items()
        }
        for centre, reply in self.fleet.ask(requests, Mixed).items():
            members = tables[centre].cluster.members
            if not isinstance(reply, Mixed) or (reply.result and reply.result.keys.keys() != set(members)):
                self._lose(centre, reply)
                self._drop(tables[centre], "its cluster lost its centre")
                continue
            if reply.result:
                for name in members:
                    self.results[name] = Result(
                        self.serial, self.shape.parameters, reply.result.only_for(name)
                    )
            if centre == collector and tallies and reply.pads is not None and self._is_tally(reply.pads):
                self.total, self.counted = _add(tallies) - reply.pads, counted

    def _offer_targets(self, centres: list[str]) -> Targets:
        if self.shape.task != messages.TRAIN:
            return {centre: [] for centre in centres}
        if self.job.targets_drawn_by == "server":
            return draw_by_server(centres, self.job.target_count, self.roster.last_targets, self._rng)
        return dict.fromkeys(centres, public_order(centres, self.roster.last_targets, self._rng))

    def _in_order(self, table: Table, reply: Combined, offered: list[str]) -> bool:
        if reply.parcel is None:
            return self._is_tally(reply.padded_masks)
        if self.job.targets_drawn_by == "centres" and offered:
            offered = choices_of(table.centre, offered, self.roster.last_targets.get(table.centre, ()))
        sent = reply.parcel.sender == self.cards[table.centre] and reply.parcel.keys.keys() <= set(offered)
        return sent and self._is_tally(reply.padded_masks)

    def _well_formed(self, masked: Masked) -> bool:
        expected = ring.word(self.shape.wide), (self.shape.vector_words,)
        return (masked.vector.dtype, masked.vector.shape) == expected and self._is_tally(masked.tally)

    def _is_tally(self, words: np.ndarray) -> bool:
        return words.dtype == np.uint64 and words.shape == (self.shape.tally_words,)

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


def _add(arrays: list[ring.Words]) -> ring.Words:
    total = arrays[0] + arrays[1] if len(arrays) > 1 else arrays[0].copy()
    for array in arrays[2:]:
        total += array
    return total


def _fitting(heard: list[Heard]) -> list[Heard]:
    """Centres that draw alone can pick one target more often than a message has room for."""
    sizes = np.cumsum([len(one.parcel.body) for one in heard])
    return heard[: int(np.searchsorted(sizes, ROOM, side="right"))]
