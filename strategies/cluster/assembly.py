"""Bringing enough devices together for an exchange, and running it."""

import time
from collections.abc import Iterable, Iterator
from random import Random

from flwr.app import Message

from ...protocol.cluster import ring
from ...protocol.cluster.job import MIN_CLUSTERS
from ...protocol.cluster.messages import TRAIN, Shape
from ..fleet import listed
from .attendance import Attendance
from .exchange import Exchange
from .pieces import in_pieces
from .roster import Roster

_TRIES = 3  # at a fleet-wide sum
_ROUNDS_AWAY = 10  # a device that misses this many in a row, and a whole timeout, is given up on


class Assembly:
    def __init__(self, here: Attendance, roster: Roster, rounds_done: int) -> None:
        self.here, self.roster, self.rounds_done = here, roster, rounds_done
        self.fleet, self.job, self.say = here.fleet, here.job, here.fleet.journal.say
        self._serial = 0
        self._away: dict[str, tuple[int, float]] = {}  # since which round, and when

    def convene(self) -> None:
        """Wait for as many devices as the job names, and form their pods."""

        def lacking() -> str | None:
            self.here.welcome(0)
            short = self.job.devices - len(self.here.present)
            return f"{short} more of the job's {self.job.devices} devices" if short > 0 else None

        self.fleet.wait(lacking)
        self.roster.form_pods(self.here.needs(), self._draws("pods"))
        self.job.check_exchange(max(self.job.pod_size, min(self.roster.needs.values(), default=1)))

    def call_back(self, patience: float) -> None:
        """Wait a while for every device that has a pod."""
        self.fleet.wait(lambda: listed(self._absent()), patience)

    def muster(self) -> None:
        """Wait until there are three groups to make clusters of, and one of them can contribute."""

        def lacking() -> str | None:
            absent, present = self._absent(), self.here.present
            groups, whole = self.roster.groups(present, self.here.needs())
            if whole and not self.roster.groups(present, self.here.current)[1]:
                self.here.behind.clear()  # nobody has a newer model to give
            return None if whole and len(groups) >= MIN_CLUSTERS else listed(absent) or "more devices"

        while self.fleet.wait(lacking, self.job.round_timeout):
            self._reform(self._absent())
            self._admit()

    def tend_pods(self) -> None:
        """Once a round: give up on devices that stay away, and pod the newcomers."""
        present, now = self.here.present, time.monotonic()
        absent = (name for pod in self.roster.pods for name in pod if name not in present)
        self._away = {name: self._away.get(name, (self.rounds_done, now)) for name in absent}
        lost = [
            name
            for name, (round, since) in self._away.items()
            if self.rounds_done - round >= _ROUNDS_AWAY and now - since >= self.job.round_timeout
        ]
        if lost:
            self._reform(lost)
        self._admit()

    def plan(self, shape: Shape) -> tuple[Exchange, list[Message]]:
        self._serial += 1
        draws = self._draws("clusters", shape.task, 0 if shape.task == TRAIN else self._serial)
        # Only training moves a device between clusters, or makes it a kept centre.
        roster = self.roster if shape.task == TRAIN else Roster(self.roster.pods)
        clusters = roster.clusters(self.job, self.here.present, self.here.current, draws)
        exchange = Exchange(self.fleet, self.job, roster, clusters, self._serial, shape, draws)
        return exchange, exchange.plans(self.here.held)

    def gather(self, exchange: Exchange, replies: Iterable[Message]) -> None:
        exchange.gather(replies)
        for name in exchange.answered:
            self.here.held.pop(name, None)
        for name, why in exchange.refusals.items():
            self.here.excuse(name, why)

    def shape(self, task: str, tally_words: int, vector_words: int = 0, **more: bool) -> Shape:
        fleet = max(self.job.devices, len(self.roster.needs))
        shape = Shape(task, self.rounds_done + 1, fleet, tally_words, vector_words, **more)
        return in_pieces(shape) if self.fleet.overlaps else shape

    def totals(self, task: str, words: int, wide: bool = False) -> Iterator[tuple[Exchange, ring.Words]]:
        """A fleet-wide sum, taken again for as long as the caller wants another."""
        for _ in range(_TRIES):
            self.muster()
            exchange = self._begin(self.shape(task, words, wide=wide))
            if exchange.overflowed:
                wide = True  # for later tries too
                exchange = self._begin(self.shape(task, words, wide=wide))
            exchange.complete()
            if exchange.total is not None:
                yield exchange, exchange.total

    def _begin(self, shape: Shape) -> Exchange:
        exchange, plans = self.plan(shape)
        self.gather(exchange, self.fleet.send(plans))
        return exchange

    def _absent(self) -> list[str]:
        self.here.welcome(self.rounds_done)
        present = self.here.present
        return [name for pod in self.roster.pods for name in pod if name not in present]

    def _reform(self, lost: list[str]) -> None:
        if self.roster.reform(set(lost), self._draws("pods")):
            self.say(f"Going on without {listed(lost)}. The pods have been re-formed.")

    def _admit(self) -> None:
        current = self.here.current
        needs = {name: need for name, need in self.here.needs().items() if name in current}
        for pod in self.roster.restore(current) + self.roster.admit(needs, self._draws("pods")):
            self.say(f"{listed(pod)} contribute from now on, as one pod.")

    def _draws(self, *labels: object) -> Random:
        """Nothing that is drawn here is a secret, and a resumed run needs no generator's state."""
        return Random(repr((self.job.seed, self.rounds_done, labels)))
