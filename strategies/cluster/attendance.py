"""Which devices are here: greeted, given the model and the fleet's terms, and up to date."""

from ...protocol.cluster.job import MAX_DEVICES, ClusterJob
from ...protocol.cluster.messages import Joined, Result, Setup, Terms
from ...protocol.errors import InputError, UmbelError
from ...protocol.messages import Done
from ..fleet import Fleet, Missing


class Attendance:
    def __init__(self, fleet: Fleet, job: ClusterJob, model: bytes, fixed_fleet: bool) -> None:
        self.fleet, self.job, self._setup, self._fixed_fleet = fleet, job, Setup(model), fixed_fleet
        self.terms: Terms | None = None
        self.behind: set[str] = set()  # they take a result before they contribute
        self.held: dict[str, Result] = {}  # each device's newest result, until it has taken it
        self._joined: dict[str, Joined] = {}

    @property
    def present(self) -> dict[str, Joined]:
        return {name: self._joined[name] for name in sorted(self._joined) if name in self.fleet.cards}

    @property
    def current(self) -> set[str]:
        return self.needs().keys() - self.behind

    def needs(self) -> dict[str, int]:
        """The smallest pod for each device that has rows."""
        least = self.job.pod_size
        return {name: max(one.min_group, least) for name, one in self.present.items() if one.has_rows}

    def welcome(self, rounds_done: int) -> None:
        """Take in the devices that have connected, or come back, since last time."""
        greeted = self.fleet.greet()
        for name in greeted:
            self._joined.pop(name, None)
        if self._fixed_fleet and self.fleet.refusals:
            raise _error("A device", next(iter(self.fleet.refusals.values())))
        for name, reply in self.fleet.ask(dict.fromkeys(greeted, self._setup), Joined).items():
            if isinstance(reply, Missing):
                self.excuse(name, reply)
            elif len(self.fleet.cards) > MAX_DEVICES or reply.min_group > self.job.largest_pod:
                self.fleet.dismiss(name, 1, "The job has no room for this device.")
            else:
                self._joined[name] = reply
                (self.behind.add if reply.round < rounds_done else self.behind.discard)(name)
        self._joined = self.present
        self.held = {name: r for name, r in self.held.items() if name in self._joined and name not in greeted}
        if self.terms:
            self.propose(self.terms, [name for name in greeted if name in self._joined])

    def propose(self, terms: Terms, names: list[str]) -> bool:
        """Whether all of `names` accept the terms. The others are no longer present."""
        replies = self.fleet.ask(dict.fromkeys(names, terms), Done)
        missing = {name: reply for name, reply in replies.items() if isinstance(reply, Missing)}
        for name, reply in missing.items():
            self.excuse(name, reply)
        return not missing

    def hold(self, results: dict[str, Result]) -> None:
        self.held |= results
        self.behind -= {name for name, result in results.items() if result.parameters}

    def excuse(self, name: str, why: Missing) -> None:
        if not why.refused:
            return self.fleet.forget(name)
        if self._fixed_fleet:
            raise _error(name, why)
        self.fleet.journal.say(f"{name} cannot take part. {why.reason}")
        self.fleet.dismiss(name, 2 if why.users_fault else 1, why.reason)


def _error(who: str, why: Missing) -> UmbelError:
    return (InputError if why.users_fault else UmbelError)(f"{who} cannot take part. {why.reason}")
