"""Flower's `Grid` for devices that connect over the link."""

import itertools
import math
import secrets
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

import flwr.app
from flwr.app import Error, Message, Metadata

from ...protocol import letters
from ...protocol.admission import LONGEST_BACK_OFF, Farewell
from ...protocol.errors import ProtocolError
from ...protocol.invite import Address
from ...protocol.letters import Letter
from ...protocol.wire import Packet
from ..flower import NODE_UNAVAILABLE, SERVER_NODE, StandaloneGrid, name_message
from ..home import ServerHome
from .limits import Limits
from .node import Node, Request
from .pages import Route
from .port import Port
from .roster import Roster
from .tls import Pair, server_context

_LAST_WORDS_SECONDS = 2.0


class LinkGrid(StandaloneGrid):
    """Listens at once, for the federation whose server's `home` was made by `umbel init`.

        with LinkGrid("federation/server") as grid:
            server_app(grid, grid.context())

    Leaving the block sends the devices home. If an exception ends it, they wait for the server to return.
    With `streaming`, `send_and_receive` gives an iterator over replies as they arrive, and not a list.
    """

    def __init__(
        self,
        home: str | Path | ServerHome,
        listen: Address | None = None,
        *,
        routes: Sequence[Route] = (),
        certificate: Pair | None = None,
        streaming: bool = False,
        limits: Limits | None = None,
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        super().__init__()
        home, limits = home if isinstance(home, ServerHome) else ServerHome(home), limits or Limits()
        self.address = listen or _listening_address(home.address)
        self._streaming = streaming
        self._numbers = itertools.count(secrets.randbits(62) + 1)
        self._listed: dict[int, Node] = {}
        self._roster = roster = Roster(home, self.run.run_id, limits, say)
        tls = server_context((home.certificate, home.key), certificate)
        self._port = Port(self.address, tls, routes, limits, roster.challenge, roster.tick)
        self._port.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        try:
            if failure is None and self._roster.farewell is None:
                self.dismiss()
        finally:
            self.close()

    def close(self) -> None:
        """Stop listening. Devices that have not been dismissed keep trying to reconnect."""
        self._port.close()

    def dismiss(
        self, status: int = 0, reason: str = "The job has finished.", awaited: Iterable[str] = ()
    ) -> None:
        """Tell devices to exit with `status`. Those `awaited` by name get one back-off to turn up."""
        with self._port.lock:
            self._roster.farewell = farewell = Farewell(status, reason)
            for node in self._roster.nodes.values():
                if node.connection:
                    node.dismiss(farewell)
        names, nodes = set(awaited), self._nodes
        self._port.wait(
            lambda: names <= {node.name for node in nodes() if node.finished},
            time.monotonic() + LONGEST_BACK_OFF + 1,
        )
        self._port.wait(
            lambda: not any(node.connection for node in nodes()), time.monotonic() + _LAST_WORDS_SECONDS
        )

    def names(self, connected: bool = True) -> dict[int, str]:
        """The names of the connected nodes, or of those that have lost their connection, by node id."""
        return {
            node.id: node.name
            for node in self._nodes()
            if bool(node.connection) == connected and not node.finished
        }

    def vouches_for(self, node: int, name: str, lasting_key: bytes) -> bool:
        """Whether `node` proved this name and key when it connected."""
        known = self._roster.nodes.get(node)
        return known is not None and (known.name, known.key) == (name, lasting_key)

    def get_node_ids(self) -> Iterable[int]:
        """The connected nodes. One that restarts between two calls is left out once, so it is seen to go."""
        before = self._listed
        self._listed = {
            node.id: node
            for node in self._nodes()
            if node.connection and not node.finished and before.get(node.id, node) is node
        }
        return list(self._listed)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        requests = [self._send_message(message, math.inf, None) for message in messages]
        with self._port.lock:
            self._roster.pushed |= {request.number: request for request in requests}
        return [str(request.number) for request in requests]

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        pushed, ready = self._roster.pushed, []
        with self._port.lock:
            for number in [int(id_) for id_ in message_ids if id_.isdecimal()]:
                if number in pushed and pushed[number].outcome is not None:
                    ready.append(pushed.pop(number))
        return [_reply(request) for request in ready]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        """A node that is gone gives an error reply. One that has not answered in time gives none."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        arrivals: deque[Request] = deque()
        requests = [self._send_message(message, deadline, arrivals) for message in messages]
        replies = map(_reply, self._collect(requests, arrivals))
        return replies if self._streaming else list(replies)

    def exchange(self, outgoing: Mapping[int, Letter], timeout: float) -> Iterator[tuple[int, Letter]]:
        """A streaming `send_and_receive` of the same messages as plain values, by node id.

        Building and checking Flower's objects costs the server as much as all the rest of a round trip.
        """
        deadline, arrivals = time.monotonic() + timeout, deque[Request]()
        requests = [self._send(node, letter, deadline, None, arrivals) for node, letter in outgoing.items()]
        return ((request.node, _letter(request)) for request in self._collect(requests, arrivals))

    def _nodes(self) -> list[Node]:
        with self._port.lock:
            return list(self._roster.nodes.values())

    def _send_message(self, message: Message, deadline: float, arrivals: deque[Request] | None) -> Request:
        metadata, records = message.metadata, letters.records_of(message.content)
        letter = Letter(records, None, metadata.message_type, metadata.group_id, metadata.ttl)
        expires = min(deadline, time.monotonic() + metadata.ttl)
        request = self._send(metadata.dst_node_id, letter, expires, metadata, arrivals)
        name_message(message, str(request.number))
        return request

    def _send(
        self,
        node: int,
        letter: Letter,
        expires: float,
        metadata: Metadata | None,
        arrivals: deque[Request] | None,
    ) -> Request:
        parts = letters.pack(letter)
        with self._port.lock:
            request = Request(next(self._numbers), node, parts, expires, metadata, arrivals)
            self._roster.ask(request)
        return request

    def _collect(self, requests: list[Request], arrivals: deque[Request]) -> Iterator[Request]:
        deadline = max([request.expires for request in requests], default=0)
        try:
            for _ in requests:
                if not arrivals:
                    self._port.wait(arrivals.__len__, deadline)
                if not arrivals:
                    return
                yield arrivals.popleft()
        finally:
            with self._port.lock:
                for request in requests:
                    self._roster.cancel(request)
                arrivals.clear()


def _letter(request: Request) -> Letter:
    outcome, request.outcome = request.outcome, None
    try:
        if isinstance(outcome, Packet):
            return letters.unpack(outcome.parts)
    except ProtocolError as error:
        outcome = error
    return Letter({}, (NODE_UNAVAILABLE, str(outcome)))


def _reply(request: Request) -> Message:
    """Who replied, and to what, is the server's own knowledge: the device supplies only the content."""
    asked, letter = request.metadata, _letter(request)
    metadata = Metadata(
        run_id=asked.run_id,
        message_id=f"{request.number}-reply",
        src_node_id=request.node,
        dst_node_id=SERVER_NODE,
        reply_to_message_id=str(request.number),
        group_id=asked.group_id,
        created_at=time.time(),
        ttl=asked.ttl,
        message_type=asked.message_type,
    )
    if letter.error:
        return Message(error=Error(*letter.error), metadata=metadata)  # pyright: ignore
    try:
        return Message(content=letters.content_of(letter.records, flwr.app), metadata=metadata)  # pyright: ignore
    except ProtocolError as error:
        return Message(error=Error(NODE_UNAVAILABLE, str(error)), metadata=metadata)  # pyright: ignore


def _listening_address(public: Address) -> Address:
    """Every interface, since the public address may be a router's; but a local federation stays local."""
    if public.host in ("localhost", "::1") or public.host.startswith("127."):
        return public
    return Address("::" if socket.has_dualstack_ipv6() else "0.0.0.0", public.port)
