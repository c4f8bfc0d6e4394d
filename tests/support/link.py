"""Both ends of the link in one process, over real TLS, and a proxy that plays the network's faults."""

import os
import select
import socket
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress

from flwr.app import ConfigRecord, Message, RecordDict

from support.deployment import reserve_port, wait_until
from umbel.client.link.dial import dial
from umbel.client.link.line import Line
from umbel.client.link.session import Session
from umbel.protocol.admission import Farewell
from umbel.protocol.invite import Address, Invite
from umbel.protocol.wire import Assembler
from umbel.server.home import ServerHome
from umbel.server.link import Limits, LinkGrid


def echo(letter, _):
    return letter


def note(node, ttl=None, **fields):
    return Message(RecordDict({"note": ConfigRecord(fields)}), node, "train", ttl=ttl)


def in_background(function, *arguments, **options):
    future = Future()

    def run():
        try:
            future.set_result(function(*arguments, **options))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Federation(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.address = Address(*self.enter_context(reserve_port()).getsockname())
        self.home = ServerHome.create(folder / "server", self.address)
        self.invite = Invite.first(self.address, self.home.fingerprint)
        self.home.accept(self.invite)
        self.said = []

    def serve(self, options=None, **limits):
        self.grid = LinkGrid(self.home, limits=Limits(**limits), say=self.said.append, **options or {})
        self.callback(self.grid.close)
        return self.grid

    def start(self, name, handler=echo, invite=None, key=None):
        """A device on a thread. The future gives its farewell."""
        session = Session(invite or self.invite, name, key or os.urandom(32), handler)
        self.callback(setattr, session, "ended", Farewell(0, "The test is over."))
        return in_background(Line(session).run)

    def join(self, name, handler=echo, **options):
        """Start a device, and return its node id once it is in."""
        device = self.start(name, handler, **options)
        wait_until(lambda: device.done() or name in self.grid.names().values())
        assert not device.done(), device.result()
        return self.node(name)

    def node(self, name):
        return next(node for node, its_name in self.grid.names().items() if its_name == name)

    def proxy(self):
        return self.enter_context(Proxy(self.address))

    def puppet(self):
        return self.enter_context(Puppet(self.invite))


class Puppet:
    """A peer whose every packet the test writes."""

    def __init__(self, invite):
        self.invite, self.channel = invite, dial(invite)
        self._assembler, self._packets = Assembler(), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.socket.close()

    def send(self, *messages):
        self.channel.streams.append(iter(messages))
        while not self.channel.flush():
            select.select([], [self.channel.socket], [], 1)

    def receive(self):
        """The next packet, or None once the server has closed the connection."""
        try:
            while not self._packets:
                self.send()
                assert select.select([self.channel.socket], [], [], 60)[0], "The server said nothing."
                for message in self.channel.read():
                    if isinstance(message, bytes | bytearray) and (packet := self._assembler.feed(message)):
                        self._packets.append(packet)
        except OSError:
            return None
        return self._packets.pop(0)

    def enter(self, name):
        """Be admitted as a device would. Returns the node id."""
        session = Session(self.invite, name, os.urandom(32), echo)
        while not session.admitted:
            self.send(*session.receive(next(self.receive().chunks())))
        return session.welcome.node


class Proxy:
    """Forwards to `target`. `cut` resets its connections; `mute` leaves them open and passes nothing more."""

    def __init__(self, target):
        self._target, self._listener = target, socket.create_server(("127.0.0.1", 0))
        self.address = Address(*self._listener.getsockname())
        self.refusing, self.connections = False, 0
        self._sockets, self._muted = [], set()
        in_background(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()

    def cut(self):
        sockets, self._sockets = self._sockets, []
        for sock in sockets:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
            sock.close()

    def mute(self):
        self._muted.update(self._sockets)

    def _accept(self):
        while True:
            near = self._listener.accept()[0]
            try:
                if self.refusing:
                    raise ConnectionRefusedError
                far = socket.create_connection((self._target.host, self._target.port))
            except OSError:
                near.close()
                continue
            self.connections += 1
            self._sockets += [near, far]
            in_background(self._forward, near, far)
            in_background(self._forward, far, near)

    def _forward(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._muted:
                    sink.sendall(data)
        if source not in self._muted:
            sink.shutdown(socket.SHUT_WR)
