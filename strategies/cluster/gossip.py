"""Hops 3 and 4 on the server: sealed sums go between centres, and sealed results to their members.

Each part of the vector moves on as soon as it arrives, so the four transfers of these hops overlap.
"""

from collections.abc import Iterator
from functools import reduce
from random import Random
from typing import Any

import numpy as np

from ...protocol.cluster import ring
from ...protocol.cluster.job import ClusterJob
from ...protocol.cluster.messages import (
    TRAIN,
    Ahead,
    Combined,
    CombinedNext,
    Heard,
    Mix,
    Mixed,
    Pad,
    Result,
    Shape,
    Unmask,
    UnmaskNext,
)
from ...protocol.cluster.targets import Targets, choices_of, draw_by_server, public_order
from ...protocol.messages import Done
from ...protocol.sealing import Parcel
from ..fleet import Fleet
from .limits import ROOM
from .table import Table

Replies = Iterator[tuple[str, Any]]


class Gossip:
    def __init__(
        self,
        fleet: Fleet,
        job: ClusterJob,
        serial: int,
        shape: Shape,
        tables: list[Table],
        last: Targets,
        rng: Random,
    ) -> None:
        self.targets: Targets = {}
        self.total: ring.Words | None = None  # the fleet's tally
        self.counted = 0  # how many devices are in it
        self.lost: dict[Table, Any] = {}  # with what its centre gave in place of an answer
        self._fleet, self._job, self._serial, self._shape, self._last = fleet, job, serial, shape, last
        self._cards = {table.centre: table.card for table in tables}
        self._tables = {table.centre: table for table in tables}  # those that still have their centre
        self._collector = rng.choice(tables).centre
        self._offered = self._offer_targets(rng)
        self._padded: list[Table] = []  # those whose pads the collector was given

    def run(self) -> dict[str, Result]:
        """Each member's result."""
        unmasking, mixing = [self._unmask(part) for part in range(self._shape.parts)], []
        for table in self._tables.values():
            table.sums = []
        for part, replies in enumerate(unmasking):
            self._take_sums(replies)
            mixing.append(self._mix(part))
        for part, replies in enumerate(mixing):
            self._take_results(part, replies)
        return {
            name: Result(self._serial, self._shape.parameters, [part.only_for(name) for part in table.result])
            for table in self._tables.values()
            if len(table.result) == self._shape.parts
            for name in table.cluster.members
        }

    def _unmask(self, part: int) -> Replies:
        cards, words, requests = self._cards, self._shape.words_of(part), {}
        for centre, table in self._tables.items():
            sums = [one[words] for one in table.sums]
            if part:
                requests[centre] = UnmaskNext(self._serial, part, sums)
            else:
                offered, last = [cards[name] for name in self._offered[centre]], self._last.get(centre, [])
                requests[centre] = Unmask(
                    self._serial, sums, table.seeds, cards[self._collector], offered, last
                )
        return self._fleet.post(requests, CombinedNext if part else Combined, trailing=part > 0)

    def _take_sums(self, replies: Replies) -> None:
        parcels: dict[str, Parcel] = {}
        for table, reply in self._of_tables(replies):
            if not isinstance(reply, Combined | CombinedNext) or not self._in_order(table, reply):
                self._lose(table, reply)
                continue
            if isinstance(reply, Combined) and table.tally is not None:
                table.tally = table.tally + reply.padded_masks
                table.pad = Pad(table.card, reply.pad)
            if reply.parcel:
                parcels[table.centre] = reply.parcel
        for table in self._tables.values():
            table.heard = []
        for centre, table in self._tables.items():  # not in the order of arrival, which would change rounding
            if parcel := parcels.get(centre):
                self.targets[centre] = list(parcel.keys)
                for target in parcel.keys.keys() & self._tables.keys():
                    self._tables[target].heard.append(Heard(len(table.contributors), parcel.only_for(target)))

    def _mix(self, part: int) -> Replies:
        if part == self._shape.parts - 1:
            self._padded = [table for table in self._tables.values() if table.pad]
        pads = [table.pad for table in self._padded if table.pad]
        requests = {
            centre: Mix(self._serial, part, _fitting(table.heard), pads if centre == self._collector else [])
            for centre, table in self._tables.items()
            if self._shape.task == TRAIN or centre == self._collector
        }
        return self._fleet.post(requests, Mixed, trailing=part > 0)

    def _take_results(self, part: int, replies: Replies) -> None:
        """The last part of a result goes with the next plan."""
        last = part == self._shape.parts - 1
        for table, reply in self._of_tables(replies):
            members = set(table.cluster.members)
            if not isinstance(reply, Mixed) or (reply.result and reply.result.keys.keys() != members):
                self._lose(table, reply)
                continue
            if result := reply.result:
                table.result.append(result)
                if not last:
                    ahead = {
                        name: Ahead(self._serial, result.only_for(name)) for name in members - {table.centre}
                    }
                    self._fleet.post(ahead, Done, trailing=True)
            if last and table.centre == self._collector:
                self._open_total(reply.pads)

    def _open_total(self, pads: np.ndarray | None) -> None:
        tallies = [table.tally for table in self._padded if table.tally is not None]
        if tallies and pads is not None and self._shape.is_tally(pads):
            self.total = reduce(np.add, tallies) - pads
            self.counted = sum(len(table.contributors) for table in self._padded)

    def _of_tables(self, replies: Replies) -> Iterator[tuple[Table, Any]]:
        """What a centre says of later parts, once it has been lost, means nothing."""
        return ((self._tables[centre], reply) for centre, reply in replies if centre in self._tables)

    def _offer_targets(self, rng: Random) -> Targets:
        job, centres = self._job, list(self._tables)
        if self._shape.task != TRAIN:
            return {centre: [] for centre in centres}
        if job.targets_drawn_by == "server":
            return draw_by_server(centres, job.target_count, self._last, rng)
        return dict.fromkeys(centres, public_order(centres, self._last, rng))

    def _in_order(self, table: Table, reply: Combined | CombinedNext) -> bool:
        if isinstance(reply, Combined) and not self._shape.is_tally(reply.padded_masks):
            return False
        if reply.parcel is None:
            return True
        centre, offered = table.centre, self._offered[table.centre]
        if self._job.targets_drawn_by == "centres" and offered:
            offered = choices_of(centre, offered, self._last.get(centre, ()))
        sender, addressees = reply.parcel.sender, reply.parcel.keys.keys()
        return sender == table.card and addressees <= set(offered)

    def _lose(self, table: Table, reply: Any) -> None:
        self.lost[self._tables.pop(table.centre)] = reply


def _fitting(heard: list[Heard]) -> list[Heard]:
    """Centres that draw alone can pick one target more often than a message has room for."""
    sizes = np.cumsum([len(one.parcel.body) for one in heard])
    return heard[: int(np.searchsorted(sizes, ROOM, side="right"))]
