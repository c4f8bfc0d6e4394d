"""Who is on the link: admission, coming and going, and what each may cost."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from ...protocol import admission, wire
from ...protocol.admission import Challenge, Farewell, Join, Welcome
from ...protocol.errors import InputError
from ...protocol.primitives import PrivateKey
from ...protocol.wire import Assembler, Packet
from ..home import REVOKED, ServerHome
from .connection import Connection
from .limits import Limits
from .node import Node, Request

_TAKEN_OVER = (
    "Another process has joined with this device's key. Give each device a home of its own, never a copy."
)
_MAX_NOTICES = 1000


class Roster:
    """Every method runs under the port's lock."""

    def __init__(self, home: ServerHome, run: int, limits: Limits, say: Callable[[str], None]) -> None:
        self.nodes: dict[int, Node] = {}
        self.pushed: dict[int, Request] = {}  # kept until they are pulled or expire
        self.farewell: Farewell | None = None  # once set, it is all that a device is told
        self._home, self._run, self._limits, self._say = home, run, limits, say
        self._said: set[str] = set()
        self._next_review = 0.0

    def challenge(self, connection: Connection) -> None:
        connection.peer = applicant = _Applicant(connection, self._admit)
        connection.send(admission.write(Challenge(applicant.key.public)).chunks())

    def ask(self, request: Request) -> None:
        node = self.nodes.get(request.node)
        if node is None or node.finished:
            return request.settle("The node is not connected.")
        backlog = len(node.connection.channel.streams) if node.connection else 0
        if max(backlog, len(node.requests)) >= self._limits.requests:
            return request.settle(f"The node is {self._limits.requests} messages behind.")
        node.ask(request)

    def cancel(self, request: Request) -> None:
        if node := self.nodes.get(request.node):
            node.requests.pop(request.number, None)

    def tick(self, now: float) -> None:
        for node in self.nodes.values():
            if node.requests and not node.connection and now > node.left_at + self._limits.grace:
                node.fail("The node has lost its connection.")
        self._bound_memory()
        if now >= self._next_review:
            self._next_review = now + 0.5
            self._expire(now)
            self._enforce_revocations()

    def _admit(self, connection: Connection, challenge: PrivateKey, packet: Packet) -> None:
        try:
            join = admission.read(Join, packet)
            admission.verify(join, challenge, self._home.fingerprint)
            node_id = self._home.admit(join)
            if self._is_full(node_id):
                raise InputError(f"The server already has its limit of {self._limits.devices:,} devices.")
        except InputError as error:
            self._notice(f"A device was refused. {error}")
            return connection.send(admission.write(Farewell(2, str(error))).chunks())
        except OSError as error:
            self._notice(f"A device could not be admitted. {error}")
            raise
        node = self.nodes.get(node_id)
        if node is None or node.process != join.process:
            if node:
                self._expel(node, _TAKEN_OVER)
            node = self.nodes[node_id] = Node(node_id, join)
        welcome = Welcome(self._run, node_id, self._limits.idle)
        connection.channel.streams.append(admission.write(welcome).chunks())
        node.attach(connection)
        if self.farewell:
            node.dismiss(self.farewell)

    def _is_full(self, newcomer: int) -> bool:
        if len(self.nodes) < self._limits.devices or newcomer in self.nodes:
            return False
        self.nodes = {node.id: node for node in self.nodes.values() if node.connection or node.requests}
        return len(self.nodes) >= self._limits.devices

    def _expel(self, node: Node, reason: str) -> None:
        node.fail("The node has restarted, or been turned away.")
        node.dismiss(Farewell(2, reason))
        if node.connection:
            node.connection.close()

    def _enforce_revocations(self) -> None:
        with suppress(OSError, InputError):  # while the list cannot be read, nobody new is admitted
            revoked = self._home.revoked()
            for node in [node for node in self.nodes.values() if node.key in revoked]:
                self._say(f"{node.name} has been revoked.")
                self._expel(self.nodes.pop(node.id), REVOKED)

    def _expire(self, now: float) -> None:
        open_requests = [request for node in self.nodes.values() for request in node.requests.values()]
        for request in [*open_requests, *self.pushed.values()]:
            if now > request.expires:
                self.cancel(request)
                self.pushed.pop(request.number, None)

    def _bound_memory(self) -> None:
        """Past the limit, the node whose replies take the most loses them."""
        held = Counter({node.id: node.assembler.held for node in self.nodes.values() if node.assembler.held})
        for request in self.pushed.values():
            if isinstance(request.outcome, Packet):
                held[request.node] += request.outcome.size
        while held.total() > self._limits.reply_bytes:
            ((node_id, _),), reason = held.most_common(1), "The server has no room for the reply."
            del held[node_id]
            for request in self.pushed.values():
                if request.node == node_id and request.outcome:
                    request.settle(reason)
            if node := self.nodes.get(node_id):
                self._notice(f"The server has no room for a reply from {node.name}.")
                node.fail(reason)
                node.assembler.discard()

    def _notice(self, text: str) -> None:
        """Say a thing once, so that peers cannot flood the log."""
        if text not in self._said and len(self._said) < _MAX_NOTICES:
            self._said.add(text)
            self._say(text)


class _Applicant:
    """A connection that has been challenged, and gets one answer."""

    def __init__(
        self, connection: Connection, admit: Callable[[Connection, PrivateKey, Packet], None]
    ) -> None:
        self.key = PrivateKey(os.urandom(32))
        self._connection, self._admit = connection, admit
        self._assembler = Assembler(admission.MAX_PACKET_BYTES)

    def receive(self, message: wire.Buffer) -> None:
        if packet := self._assembler.feed(message):
            self._connection.peer = None
            self._admit(self._connection, self.key, packet)

    def lost(self, for_good: bool) -> None:
        """It was owed nothing."""
