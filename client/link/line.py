"""Keeps a `Session` connected, on a machine with sockets and threads.

The calling thread does both the I/O and the work, so a round trip involves no other. During long work the
keeper thread answers pings, and reconnects if it must.

Ctrl-C in the middle of a read or a write leaves the stream at an unknown place, so that connection is closed
without a goodbye.
"""

import random
import selectors
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from websockets.http11 import Request, Response
from websockets.protocol import State

from ...protocol.admission import LONGEST_BACK_OFF, Farewell
from ...protocol.channel import Channel
from ...protocol.errors import InputError, ProtocolError
from ...protocol.memory import reuse_freed_memory
from ...protocol.wire import Packet
from .dial import dial
from .session import Session

_READ, _WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE
_FIRST_BACK_OFF = 0.05
_KEEPERS_NAP = 0.1
_ADMISSION_SECONDS = 30.0
_LAST_WORDS_SECONDS = 2.0


class Line:
    def __init__(self, session: Session, report: Callable[[str], None] = lambda _: None) -> None:
        self._session, self._report = session, report
        self._lock, self._over = threading.Lock(), threading.Event()
        self._selector, self._events = selectors.DefaultSelector(), _READ
        self._channel: Channel | None = None
        self._back_off = self._dial_at = self._heard_at = 0.0
        self._online: bool | None = None  # as last reported

    def run(self) -> Farewell:
        """Serve until the device or the server ends the session."""
        session = self._session
        reuse_freed_memory()
        try:
            threading.Thread(target=self._keep, name="umbel-link", daemon=True).start()
            while True:
                with self._lock:
                    while not session.inbox and not session.ended:
                        self._pump(1.0)
                    if session.ended:
                        return session.ended
                    request = session.inbox.popleft()
                reply = session.work(request)
                with self._lock:
                    self._send(session.finish(reply))
                del request, reply
        finally:
            self._over.set()
            with self._lock:
                self._hang_up()

    def _keep(self) -> None:
        while not self._over.wait(_KEEPERS_NAP):
            with self._lock:
                if not self._over.is_set() and not self._session.ended:
                    self._pump(0)

    def _pump(self, timeout: float) -> None:
        """Take one step, waiting at most `timeout` for the chance."""
        ready = self._channel and self._selector.select(timeout)
        try:
            if self._channel and ready:
                self._exchange(self._channel)
            elif self._channel:
                self._check_silence()
            elif (wait := self._dial_at - time.monotonic()) > 0:
                time.sleep(min(wait, timeout))
            else:
                self._connect()
        except InputError as error:
            self._session.ended = Farewell(error.exit_status, str(error))
        except (OSError, ProtocolError) as error:
            self._drop(error)
        except BaseException:
            self._close()
            raise

    def _connect(self) -> None:
        self._channel, self._events, self._heard_at = dial(self._session.invite), _READ, time.monotonic()
        self._selector.register(self._channel.socket, _READ)
        self._send([])

    def _check_silence(self) -> None:
        session = self._session
        patience = session.welcome.idle if session.admitted and session.welcome else _ADMISSION_SECONDS
        if time.monotonic() > self._heard_at + patience:
            raise TimeoutError("it has gone silent")

    def _exchange(self, channel: Channel) -> None:
        session, self._heard_at, packets = self._session, time.monotonic(), []
        for arrived in channel.read():
            if not isinstance(arrived, Request | Response):
                packets += session.take(arrived)
        if channel.websocket.close_expected():
            raise ConnectionResetError("it closed the connection")
        if session.admitted and not self._online:
            self._online, self._back_off = True, 0.0
            self._report(f"Connected to {session.invite.address} as {session.name}.")
        self._send(packets)

    def _send(self, packets: list[Packet]) -> None:
        if not (channel := self._channel):
            return
        try:
            channel.streams.extend(packet.chunks() for packet in packets)
            events = _READ
            with suppress(OSError):  # reading will fail too, but first yields the server's last words
                events = _READ if channel.flush() else _READ | _WRITE
            if events != self._events:
                self._events = events
                self._selector.modify(channel.socket, events)
        except BaseException:
            self._close()
            raise

    def _drop(self, error: Exception) -> None:
        self._close()
        self._session.connected()
        self._back_off = min(max(1.5 * self._back_off, _FIRST_BACK_OFF), LONGEST_BACK_OFF)
        self._dial_at = time.monotonic() + self._back_off * random.uniform(0.5, 1)
        if self._online is not False and not self._session.ended:
            self._online, reason = False, getattr(error, "strerror", None) or error
            self._report(f"Waiting for the server at {self._session.invite.address} ({reason}).")

    def _hang_up(self) -> None:
        """Send the last reply and a goodbye, so that the server does not wait for a return."""
        deadline, channel = time.monotonic() + _LAST_WORDS_SECONDS, self._channel
        with suppress(OSError):
            while channel and (left := deadline - time.monotonic()) > 0:
                self._send([])
                if self._events == _READ and channel.websocket.state is State.OPEN:
                    channel.websocket.send_close(1000)
                elif self._selector.select(left):
                    channel.read()  # until the server closes; unread data would reset the connection
        self._close()
        self._selector.close()

    def _close(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            with suppress(KeyError):  # an interrupt can leave it unregistered
                self._selector.unregister(channel.socket)
            channel.socket.close()
