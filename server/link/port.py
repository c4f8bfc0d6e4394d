"""The listening socket, and who serves its connections.

A thread that waits for a reply serves them itself, so a round trip involves no other thread. When nobody has
waited for a moment, because the strategy is computing or asleep, the keeper thread takes over.
"""

import logging
import resource
import selectors
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...protocol.errors import InputError, ProtocolError
from ...protocol.invite import Address
from ...protocol.memory import reuse_freed_memory
from .connection import Connection
from .limits import Limits
from .pages import Route

_TICK = 0.1
_KEEPERS_NAP = 0.02
_PINGS = 4  # in one idle timeout
_SPARE_FILES = 256


class Port:
    """Calls `opened` with each new WebSocket, and `tick` ten times a second. Both run under `lock`."""

    def __init__(
        self,
        address: Address,
        tls: ssl.SSLContext,
        routes: Sequence[Route],
        limits: Limits,
        opened: Callable[[Connection], None],
        tick: Callable[[float], None],
    ) -> None:
        self.lock = threading.RLock()
        self.connections: set[Connection] = set()
        self._tls, self._routes, self._limits, self._opened, self._tick = tls, routes, limits, opened, tick
        self._listener = _listen(address, limits)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._strangers: set[Connection] = set()
        self._waiters: set[int] = set()  # threads
        self._closed = False
        self._last_wait = self._next_tick = self._next_ping = 0.0
        self._keeper = threading.Thread(target=self._keep, name="umbel-link", daemon=True)

    def start(self) -> None:
        reuse_freed_memory()
        self._keeper.start()

    def wait(self, until: Callable[[], object], deadline: float) -> None:
        """Serve connections until something has happened, or the monotonic clock reads `deadline`."""
        thread = threading.get_ident()
        try:
            with self.lock:
                self._waiters.add(thread)
            left = 1.0
            while left > 0 and not until():
                left = deadline - time.monotonic()
                ready = self._selector.select(min(left, _TICK))
                with self.lock:
                    self._serve(ready)
        finally:
            with self.lock:
                self._waiters.discard(thread)
                self._last_wait = time.monotonic()

    def close(self) -> None:
        self._closed = True
        self._keeper.join()
        for connection in self.connections:
            connection.close()
        self._listener.close()
        self._selector.close()

    def _keep(self) -> None:
        while not self._closed:
            if self._waiters or time.monotonic() < self._last_wait + _KEEPERS_NAP / 4:
                time.sleep(_KEEPERS_NAP)
                continue
            ready = self._selector.select(_TICK)
            with self.lock:
                if not self._waiters:  # or a waiter would sleep on while its reply was taken in here
                    self._serve(ready)

    def _serve(self, ready: list[tuple[selectors.SelectorKey, int]]) -> None:
        for key, events in ready:
            if key.data is None:
                self._accept()
            elif not key.data.closed:
                self._serve_one(key.data, events)
        if (now := time.monotonic()) >= self._next_tick:
            self._next_tick = now + _TICK
            self._sweep(now)
            self._tick(now)

    def _serve_one(self, connection: Connection, events: int) -> None:
        try:
            was_open = connection.is_open
            connection.serve(events, self._routes)
            if connection.admitted:
                return
            if connection.channel.bytes_read > self._limits.stranger_bytes:
                connection.close()
            elif connection.is_open and not was_open and not connection.closed:
                self._opened(connection)
        except (OSError, ProtocolError):
            connection.close()
        except Exception:  # whatever one peer provokes must not end the run for the others
            logging.getLogger("umbel").exception("A connection failed.")
            connection.close()
        except BaseException:  # Ctrl-C has left the stream at an unknown place
            connection.close()
            raise

    def _accept(self) -> None:
        with suppress(OSError):  # nobody else is there, or they have already left
            for _ in range(64):
                sock = self._tls.wrap_socket(
                    self._listener.accept()[0], server_side=True, do_handshake_on_connect=False
                )
                if len(self._strangers) >= self._limits.strangers:
                    self._make_room()
                connection = Connection(sock, self._selector)
                self.connections.add(connection)
                self._strangers.add(connection)

    def _make_room(self) -> None:
        self._strangers = {each for each in self._strangers if not (each.admitted or each.closed)}
        if len(self._strangers) >= self._limits.strangers:
            min(self._strangers, key=lambda each: each.since).close()

    def _sweep(self, now: float) -> None:
        for stranger in list(self._strangers):
            if stranger.admitted or stranger.closed:
                self._strangers.remove(stranger)
            elif now > stranger.since + self._limits.stranger_seconds:
                stranger.close()
        self.connections = {each for each in self.connections if not each.closed}
        if now < self._next_ping:
            return
        # Pings are counted, not timed, so that a pause in this process is not held against its peers.
        self._next_ping = now + self._limits.idle / _PINGS
        for connection in self.connections:
            if connection.unanswered_pings >= _PINGS:
                connection.close()
            elif connection.admitted and connection.is_open:
                connection.ping()


def check_room_for(devices: int) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if 0 <= most < devices + _SPARE_FILES:
        raise InputError(
            f"This process may open {most:,} files, and {devices:,} devices need {devices + _SPARE_FILES:,}. "
            "Raise the hard limit: `ulimit -n`, or LimitNOFILE in a systemd unit."
        )


def _listen(address: Address, limits: Limits) -> socket.socket:
    files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = limits.devices + limits.strangers + _SPARE_FILES
    if 0 <= files < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if most < 0 else min(wanted, most), most))
    try:
        listener = socket.create_server(
            (address.host, address.port),
            family=socket.AF_INET6 if ":" in address.host else socket.AF_INET,
            backlog=limits.devices,
            dualstack_ipv6=address.host == "::",
        )
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise InputError(f"Cannot listen on {address}: {reason}. Choose another with --listen.") from error
    listener.setblocking(False)
    return listener
