"""One peer's connection, from the TLS handshake to an open WebSocket or a served page."""

import selectors
import socket
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from websockets.http11 import Request, Response
from websockets.protocol import State
from websockets.server import ServerProtocol

from ...protocol import wire
from ...protocol.channel import Channel
from .pages import Route, respond

_READ, _WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE


class Peer(Protocol):
    """Whoever takes a connection's messages."""

    def receive(self, message: wire.Buffer) -> None: ...

    def lost(self, for_good: bool) -> None: ...


class Connection:
    def __init__(self, sock: ssl.SSLSocket, selector: selectors.BaseSelector) -> None:
        self._websocket = ServerProtocol(max_size=wire.CHUNK)
        self.channel = Channel(sock, self._websocket)
        self.peer: Peer | None = None
        self.admitted = self.closed = False
        self.since = time.monotonic()  # when it connected, or last took some of a page
        self.unanswered_pings = 0
        self._selector, self._events = selector, _READ
        self._secured = self._serving_page = False
        selector.register(sock, _READ, self)

    @property
    def is_open(self) -> bool:
        return self._websocket.state is State.OPEN

    def serve(self, events: int, routes: Sequence[Route]) -> None:
        """Do what the socket is ready for."""
        if not self._secured:
            return self._shake_hands()
        self.unanswered_pings = 0
        if self._serving_page and events & _WRITE:
            self.since = time.monotonic()
        for arrived in self.channel.read() if events & _READ else ():
            if isinstance(arrived, Request):
                self._answer(arrived, routes)
            elif self.peer and not isinstance(arrived, Response):
                self.peer.receive(arrived)
        self.flush()
        if self._websocket.close_expected() and not self._serving_page:
            self.close()

    def send(self, messages: Iterator[wire.Buffer]) -> None:
        self.channel.streams.append(messages)
        self.flush()

    def ping(self) -> None:
        self.unanswered_pings += 1
        self._websocket.send_ping(b"")
        self.flush()

    def flush(self) -> None:
        if self.closed:
            return
        try:
            done = self.channel.flush()
            if done and self._serving_page:  # closing outright could reset the connection under the reader
                socket.socket.shutdown(self.channel.socket, socket.SHUT_WR)
            self._watch(_READ if done else _READ | _WRITE)
        except OSError:
            self.close()
        except BaseException:  # after Ctrl-C, bytes could be sent twice or not at all
            self.close()
            raise

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        with suppress(KeyError):  # an interrupt can leave it unregistered
            self._selector.unregister(self.channel.socket)
        self.channel.socket.close()
        self.channel.streams.clear()
        peer, self.peer, goodbye = self.peer, None, self._websocket.close_rcvd
        if peer:
            peer.lost(for_good=goodbye is not None and goodbye.code == 1000)

    def _shake_hands(self) -> None:
        try:
            self.channel.socket.do_handshake()
            self._secured = True
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLWantWriteError:
            return self._watch(_READ | _WRITE)
        self._watch(_READ)

    def _answer(self, request: Request, routes: Sequence[Route]) -> None:
        if request.path == wire.PATH:
            return self._websocket.send_response(self._websocket.accept(request))
        head, body = respond(routes, request)
        self._websocket.send_response(head)
        self.channel.append(body)
        self._serving_page = True

    def _watch(self, events: int) -> None:
        if events != self._events:
            self._events = events
            self._selector.modify(self.channel.socket, events, self)
