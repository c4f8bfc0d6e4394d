"""An admitted device and the requests that it owes, which outlast a broken connection."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...protocol import admission, wire
from ...protocol.admission import Farewell, Join
from ...protocol.wire import Assembler, Packet
from .connection import Connection


@dataclass(slots=True)
class Request:
    number: int  # rises with each request, and no other start of the server uses it
    node: int
    parts: list[bytes]
    expires: float
    metadata: Any  # Flower's, to make the reply's from
    arrivals: "deque[Request] | None" = None  # where it is put once it has an outcome
    outcome: Packet | str | None = None  # the reply, or why none will come

    def settle(self, outcome: Packet | str) -> None:
        self.outcome, self.parts = outcome, []
        if self.arrivals is not None:
            self.arrivals.append(self)


class Node:
    """Stands for one process of a device: a restart makes a new `Node` with the same id."""

    def __init__(self, node_id: int, join: Join) -> None:
        self.id, self.name, self.key, self.process = node_id, join.name, join.lasting, join.process
        self.connection: Connection | None = None
        self.requests: dict[int, Request] = {}  # open, oldest first
        self.assembler = Assembler()
        self.left_at = 0.0
        self.finished = False  # it has said goodbye, or been told to go

    def attach(self, connection: Connection) -> None:
        """Every open request is sent again. The device skips those that it has seen."""
        if self.connection:
            self.connection.peer = None
            self.connection.close()
        self.connection, self.assembler, self.finished = connection, Assembler(wanted=self._awaits), False
        connection.peer, connection.admitted = self, True
        connection.channel.streams.extend(map(self._stream, list(self.requests)))
        connection.flush()

    def ask(self, request: Request) -> None:
        self.requests[request.number] = request
        if self.connection:
            self.connection.send(self._stream(request.number))

    def receive(self, message: wire.Buffer) -> None:
        if reply := self.assembler.feed(message):
            self.requests.pop(reply.number).settle(reply)

    def lost(self, for_good: bool) -> None:
        self.connection, self.assembler, self.left_at = None, Assembler(), time.monotonic()
        if for_good:
            self.finished = True
            self.fail("The node has left.")

    def fail(self, reason: str) -> None:
        requests, self.requests = self.requests, {}
        for request in requests.values():
            request.settle(reason)

    def dismiss(self, farewell: Farewell) -> None:
        """Tell the device not to come back, after whatever it has still to be sent."""
        if self.connection:
            self.connection.send(admission.write(farewell).chunks())
        self.finished = True

    def _awaits(self, packet: Packet) -> bool:
        return packet.kind == wire.REPLY and packet.number in self.requests

    def _stream(self, number: int) -> Iterator[wire.Buffer]:
        """Looks the request up when its turn comes, so a slow reader keeps no expired one in memory."""
        if number in self.requests:
            floor = next(iter(self.requests))
            yield from Packet(wire.REQUEST, number, self.requests[number].parts, floor).chunks()
