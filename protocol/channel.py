"""A WebSocket on a non-blocking TLS socket: what the server's and the native device's ends share.

The `websockets` library does the protocol and this class the I/O, on the caller's own thread, since a
hand-off to another costs as much as a whole round trip. A browser has its own socket and never imports this.
"""

import socket
import ssl
from collections import deque
from collections.abc import Iterator

from websockets.frames import Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import Protocol, State

from .wire import Buffer

_RECORD = 16384  # the most that a TLS record holds
_RECORDS_A_TURN = 128  # so that one fast peer cannot starve the others
_MAX_BACKLOG = 1024  # pongs that a peer asked for and has not read
_WOULD_BLOCK = (ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Channel:
    """Methods raise OSError once the connection is of no more use."""

    def __init__(self, sock: ssl.SSLSocket, websocket: Protocol) -> None:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self.websocket = sock, websocket
        self.bytes_read = 0
        self.streams: deque[Iterator[Buffer]] = deque()  # of messages, each framed when its turn comes
        self._framed: deque[Buffer] = deque()
        self._fragments = bytearray()

    def read(self) -> list[Buffer | Request | Response]:
        """The binary messages that have arrived, after the HTTP request or response that opens them."""
        for turn in range(_RECORDS_A_TURN):
            try:
                record = self.socket.read(_RECORD)
            except _WOULD_BLOCK:
                break
            except OSError:
                record = b""
            if not record:
                if turn == 0:  # otherwise its last words come first
                    raise ConnectionResetError("the connection was closed")
                break
            self.bytes_read += len(record)
            self.websocket.receive_data(record)
            if len(record) < _RECORD:
                break
        arrived: list[Buffer | Request | Response] = []
        for event in self.websocket.events_received():
            if not isinstance(event, Frame):
                arrived.append(event)
            elif event.opcode is Opcode.BINARY and event.fin:
                arrived.append(event.data)
            elif event.opcode in (Opcode.BINARY, Opcode.CONT):
                self._fragments += event.data
                if event.fin:
                    arrived.append(self._fragments)
                    self._fragments = bytearray()
        return arrived

    def append(self, data: bytes) -> None:
        """Send `data` unframed, after what the WebSocket has to send: the body of an HTTP response."""
        self._framed.extend([*self.websocket.data_to_send(), data])

    def flush(self) -> bool:
        """Write what the socket takes. True if nothing is left."""
        framed = self._framed
        framed.extend(self.websocket.data_to_send())
        if len(framed) > _MAX_BACKLOG:
            raise ConnectionAbortedError("the peer does not read")
        for _ in range(_RECORDS_A_TURN):
            if not framed and not self._frame_next():
                return True
            try:
                sent = self._write(framed[0]) if framed[0] else 0
            except _WOULD_BLOCK:
                break
            if sent == len(framed[0]):
                framed.popleft()
            else:
                framed[0] = memoryview(framed[0])[sent:]
        return False

    def _write(self, data: Buffer) -> int:
        """Each TLS record is a write of its own. Several are let gather, or each would wake the peer."""
        if len(data) <= 2 * _RECORD:
            return self.socket.write(data)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 0)
        try:
            return self.socket.write(data)
        finally:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _frame_next(self) -> bool:
        while self.streams and self.websocket.state is State.OPEN:
            if (message := next(self.streams[0], None)) is not None:
                self.websocket.send_binary(message)
                self._framed.extend(self.websocket.data_to_send())
                return True
            self.streams.popleft()
        return False
