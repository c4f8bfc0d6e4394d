"""Named devices and typed messages on top of a Flower `Grid`."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from flwr.app import ConfigRecord, Message, RecordDict
from flwr.serverapp import Grid

from ..protocol import messages
from ..protocol.errors import ProtocolError, UmbelError
from ..protocol.job import Job, job_table
from ..protocol.keys import Card, check_name
from ..protocol.letters import CONFIG, Letter
from ..protocol.messages import MESSAGE_TYPE, RECORD, Done, Fields, Hello, Ready, Refusal, Stop, Stranger
from .journal import Journal

T = TypeVar("T")

_MAX_REASON = 2000
_REST = 10  # deadlines


@dataclass(frozen=True)
class Missing:
    """Why a device gave no usable answer."""

    reason: str
    users_fault: bool = False
    refused: bool = False  # it answered, and said no


SILENT = Missing("it did not answer in time")
GONE = Missing("it dropped out")
RESTARTED = Missing("it restarted")
MALFORMED = Missing("its answer was malformed")


class Fleet:
    """The devices that have been greeted in this attempt, by name.

    A device that is silent, restarts or talks nonsense is forgotten, and no one waits for it again
    until it has answered a new greeting. One that keeps missing deadlines is not greeted for a while,
    unless the job cannot go on without it.
    """

    def __init__(self, grid: Grid, job: Job, journal: Journal) -> None:
        self.grid, self.job, self.journal = grid, job, journal
        self.round_trips = self.bytes_up = self.bytes_down = 0
        self.refusals: dict[int, Missing] = {}  # of the greeting, by node
        self.overlaps = False  # whether the grid sends at once, and hands over replies as they are wanted
        self._owners: dict[str, bytes] = {}
        self._asked_at = 0.0
        self._rests: dict[int, float] = {}  # until when each node that has missed a deadline is left alone
        self.begin_attempt()

    def begin_attempt(self) -> None:
        """Start over with fresh keys: everyone must be greeted again."""
        self.attempt = os.urandom(16)
        self.cards: dict[str, Card] = {}
        self._nodes: dict[str, int] = {}
        self._names: dict[int, str] = {}
        self._greetings: dict[int, tuple[str, float]] = {}

    def greet(self) -> list[str]:
        """Greet new nodes, without waiting. Returns the devices that have answered since last time."""
        connected, now = set(self.grid.get_node_ids()), time.monotonic()
        self._greetings = {node: greeting for node, greeting in self._greetings.items() if greeting[1] > now}
        self._rests = {node: until for node, until in self._rests.items() if node in connected}
        resting = {node for node, until in self._rests.items() if until > now}
        if new := sorted(connected.difference(self._names, self._greetings, self.refusals, resting)):
            hello = Hello(messages.VERSION, self.journal.run, job_table(self.job))
            sent = self.grid.push_messages([self._message(node, hello) for node in new])
            again = now + max(self.job.round_timeout, 10)
            self._greetings |= {node: (id_, again) for node, id_ in zip(new, sent, strict=False)}
        pending = [id_ for id_, _ in self._greetings.values()]
        replies = list(self.grid.pull_messages(pending)) if pending else []
        # A device that refuses the job leaves at once, so the answers of those that have gone are read too.
        names = [name for reply in replies if (name := self._admit(reply))]
        self._greetings = {node: greeting for node, greeting in self._greetings.items() if node in connected}
        self.refusals = {node: why for node, why in self.refusals.items() if node in connected}
        for node in self._names.keys() - connected:
            self.forget(self._names[node])
        self.journal.show(connected=sorted(self.cards))
        return [name for name in names if name in self.cards]

    def wait(self, lacking: Callable[[], str | None], patience: float | None = None) -> str | None:
        """Call `lacking`, which greets, until it names no one or `patience` runs out.

        Says for whom it waits, and returns who is still lacking.
        """
        start, said = time.monotonic(), (None, 0.0)
        while who := lacking():
            waited = time.monotonic() - start
            self._rests.clear()
            if patience is not None and waited > patience:
                break
            if who != said[0] and waited > said[1] + 0.5:
                said = who, waited
                self.journal.say(f"Waiting for {who}.")
                self.journal.show(waiting_for=who)
            time.sleep(min(0.1, 0.002 + waited / 10))
        self.journal.show(waiting_for=None)
        return who

    def forget(self, name: str) -> None:
        if name in self.cards:
            del self.cards[name], self._names[self._nodes.pop(name)]

    def ask(self, requests: Mapping[str, Any], expect: type[T]) -> dict[str, T | Missing]:
        """One round trip: each device's reply, or why there is none."""
        return dict(self.post(requests, expect))

    def post(
        self, requests: Mapping[str, Any], expect: type[T], trailing: bool = False, hops: int = 1
    ) -> Iterator[tuple[str, T | Missing]]:
        """Send now, and `read` later. The link takes the messages as plain values, which is quicker.

        There, `trailing` messages share the round trip of those before, and may take the time of `hops`.
        """
        if (exchange := getattr(self.grid, "exchange", None)) is None:
            return self.read(requests, self.send(self.address(requests)), expect)
        timeout, outgoing = hops * self.job.round_timeout, {}
        for name, body in requests.items():
            if name in self._nodes:
                records = {RECORD: (CONFIG, self._encode(body))}
                outgoing[self._nodes[name]] = Letter(records, None, MESSAGE_TYPE, "", timeout)
        self.overlaps = True
        if outgoing and not trailing:
            self.round_trips, self._asked_at = self.round_trips + 1, time.monotonic()
        replies = (
            (node, None if letter.error else letter.records.get(RECORD, (CONFIG, {}))[1])
            for node, letter in exchange(outgoing, timeout)
        )
        return self._answers(requests, replies, expect)

    def address(self, requests: Mapping[str, Any]) -> list[Message]:
        return [
            self._message(self._nodes[name], body) for name, body in requests.items() if name in self._nodes
        ]

    def send(self, outgoing: list[Message]) -> Iterable[Message]:
        if not outgoing:
            return []
        self.round_trips, self._asked_at = self.round_trips + 1, time.monotonic()
        replies = self.grid.send_and_receive(outgoing, timeout=self.job.round_timeout)
        self.overlaps = isinstance(replies, Iterator)
        return replies

    def read(
        self, asked: Iterable[str], replies: Iterable[Message], expect: type[T] | tuple[type[T], ...]
    ) -> Iterator[tuple[str, T | Missing]]:
        """Each of the `asked` exactly once, in the order of arrival."""
        return self._answers(asked, ((r.metadata.src_node_id, _fields(r)) for r in replies), expect)

    def dismiss(self, name: str, status: int, reason: str) -> None:
        """Send one device away, without waiting for it."""
        if name in self._nodes:
            self._turn_away(self._nodes[name], Stop(status, reason))
            self.forget(name)

    def stop(self, status: int = 0, reason: str = "The job has finished.") -> None:
        """Tell every connected node that the job is over, and wait for those known to be responsive."""
        stop = Stop(status, reason)
        if others := set(self.grid.get_node_ids()) - self._names.keys():
            self.grid.push_messages([self._message(node, stop) for node in others])
        self.ask(dict.fromkeys(self.cards, stop), Done)

    def traffic(self) -> dict[str, int]:
        return {"round_trips": self.round_trips, "bytes_up": self.bytes_up, "bytes_down": self.bytes_down}

    def _encode(self, body: Any) -> dict[str, Any]:
        fields = messages.encode(body, self.attempt)
        self.bytes_down += messages.size(fields)
        return fields

    def _message(self, node: int, body: Any) -> Message:
        content = RecordDict({RECORD: ConfigRecord(self._encode(body))})
        return Message(content, dst_node_id=node, message_type=MESSAGE_TYPE)

    def _answers(
        self,
        asked: Iterable[str],
        replies: Iterable[tuple[int, Fields | None]],
        expect: type[T] | tuple[type[T], ...],
    ) -> Iterator[tuple[str, T | Missing]]:
        waiting = dict.fromkeys(asked)
        for node, fields in replies:
            name = self._names.get(node)
            if name is not None and name in waiting:
                del waiting[name]
                answer = self._open(fields, expect)
                if isinstance(answer, Missing) and answer is not GONE and not answer.refused:
                    self.forget(name)
                yield name, answer
        for name in waiting:
            yield name, SILENT if name in self.cards else GONE
            if name in self._nodes:
                self._rest(self._nodes[name])
            self.forget(name)

    def _rest(self, node: int) -> None:
        """One missed deadline is forgiven, and a second soon after it is not."""
        now, timeout = time.monotonic(), self.job.round_timeout
        if now - self._asked_at >= timeout / 2:  # a simulated silence costs nobody any time
            again = node in self._rests and now < self._rests[node] + _REST * timeout
            self._rests[node] = now + again * _REST * timeout

    def _open(self, fields: Fields | None, expect: type[T] | tuple[type[T], ...]) -> T | Missing:
        if fields is None:
            return GONE
        with suppress(ProtocolError, KeyError, TypeError):
            answer = messages.decode(fields)
            self.bytes_up += messages.size(fields)
            if isinstance(answer, Stranger):
                return RESTARTED
            if isinstance(answer, Refusal):
                return Missing(answer.reason[:_MAX_REASON], answer.users_fault, refused=True)
            if isinstance(answer, expect) and fields["attempt"] == self.attempt:
                return answer
        return MALFORMED

    def _admit(self, reply: Message) -> str | None:
        """Take an answer to a greeting. A name belongs to the first lasting key that uses it."""
        node, ready = reply.metadata.src_node_id, self._open(_fields(reply), Ready)
        if self._greetings.pop(node, None) is None or ready is GONE:
            return None
        if isinstance(ready, Missing):
            self.refusals[node] = ready
            self.journal.say(f"A device cannot take part. {ready.reason}")
            return None
        card = ready.card
        try:
            check_name(card.name)
            vouches = getattr(self.grid, "vouches_for", None)  # the link keeps its own register of names
            well_formed = {len(card.lasting), len(card.session), len(card.tag)} == {32}
            if not well_formed or (vouches and not vouches(node, card.name, card.lasting)):
                raise ProtocolError(f"A device gave the name {card.name!r} and keys that are not its own.")
            if not vouches and self._owners.setdefault(card.name, card.lasting) != card.lasting:
                raise ProtocolError(f"Another device already has the name {card.name!r}. Choose another.")
        except UmbelError as error:
            self._turn_away(node, Stop(2, str(error)))
            self.journal.say(str(error))
            return None
        self.forget(card.name)
        self.cards[card.name], self._nodes[card.name], self._names[node] = card, node, card.name
        return card.name

    def _turn_away(self, node: int, stop: Stop) -> None:
        self.refusals[node] = Missing(stop.reason, users_fault=stop.status == 2, refused=True)
        self.grid.push_messages([self._message(node, stop)])


def listed(names: Iterable[str]) -> str | None:
    names = sorted(names)
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(names[:8]) + more if names else None


def _fields(reply: Message) -> Fields | None:
    return None if reply.has_error() else dict(reply.content.get(RECORD, {}).items())
