"""The device's end of the link, with no I/O: WebSocket messages in, WebSocket messages out.

A browser, which owns its socket, needs only this:

    session = Session.for_device(invite, device)
    on each new socket:   session.connected()
    on each message:      for message in session.receive(data): send(message)
    until session.ended, then close the socket with code 1000

Each request is handled once. Its reply is kept until the server has no more use for it, so a connection
that breaks while the device trains loses nothing.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from typing import Self

from ...protocol import admission, letters, wire
from ...protocol.admission import Challenge, Farewell, Welcome
from ...protocol.errors import InputError, ProtocolError
from ...protocol.invite import Invite
from ...protocol.letters import Letter
from ...protocol.messages import RECORD
from ...protocol.wire import Assembler, Packet
from ..device import Device

Handler = Callable[[Letter, int], Letter]  # given a request and its number

APP_FAILED = 2  # Flower's error code for a ClientApp that raised


class Session:
    """Lasts as long as the process, over any number of connections. `ended` says why it is over."""

    def __init__(self, invite: Invite, name: str, lasting_key: bytes, handler: Handler) -> None:
        self.invite, self.name = invite, name
        self.welcome: Welcome | None = None  # the latest
        self.ended: Farewell | None = None
        self.inbox: deque[Packet] = deque()
        self._key, self._handler, self._process = lasting_key, handler, os.urandom(16)
        self._replies: dict[int, Packet | None] = {}  # None until it is ready
        self._newest = 0
        self.connected()

    @classmethod
    def for_device(cls, invite: Invite, device: Device) -> Self:
        def handle(letter: Letter, _: int) -> Letter:
            if RECORD not in letter.records:
                return Letter({}, (APP_FAILED, "This node runs Umbel's jobs only."))
            reply = device.handle(letter.records[RECORD][1])
            if device.ended:
                session.ended = Farewell(device.ended.status, device.ended.reason)
            return Letter({RECORD: (letters.CONFIG, reply)})

        session = cls(invite, device.profile.name, device.profile.lasting_key, handle)
        return session

    def connected(self) -> None:
        """Start over on a new socket."""
        self.admitted = self._challenged = False
        self._assembler = Assembler()

    def receive(self, message: wire.Buffer) -> Iterator[bytes]:
        """Take a message and do the work that it asks for. After a ProtocolError, reconnect."""
        packets = self.take(message)
        while self.inbox and not self.ended:
            packets += self.finish(self.work(self.inbox.popleft()))
        return (bytes(chunk) for packet in packets for chunk in packet.chunks())

    def take(self, message: wire.Buffer) -> list[Packet]:
        """The first step of `receive`: requests go to the `inbox`. Returns what to send."""
        packet = self._assembler.feed(message)
        if packet is None:
            return []
        if self.admitted and packet.kind == wire.REQUEST:
            return self._take_request(packet)
        try:
            return self._take_admission(packet)
        except InputError as error:
            self.ended = Farewell(error.exit_status, str(error))
            return []

    def work(self, request: Packet) -> Packet:
        """The second step, and the only slow one. Meanwhile another thread may `take`, and reconnect."""
        if request.kind == wire.FAREWELL:
            self.ended = admission.read(Farewell, request)
            return request
        try:
            parts = letters.pack(self._handler(letters.unpack(request.parts), request.number))
        except ProtocolError as error:
            parts = letters.pack(Letter({}, (APP_FAILED, str(error))))
        return Packet(wire.REPLY, request.number, parts)

    def finish(self, reply: Packet) -> list[Packet]:
        """The third step. Returns what to send."""
        if reply.number not in self._replies:
            return []
        self._replies[reply.number] = reply
        return [reply] if self.admitted else []

    def _take_request(self, request: Packet) -> list[Packet]:
        self._replies = {number: kept for number, kept in self._replies.items() if number >= request.floor}
        if request.number <= self._newest:
            return [reply] if (reply := self._replies.get(request.number)) else []
        self._newest, self._replies[request.number] = request.number, None
        self.inbox.append(request)
        return []

    def _take_admission(self, packet: Packet) -> list[Packet]:
        if packet.kind == wire.FAREWELL:
            farewell = admission.read(Farewell, packet)
            if farewell.status == 0 and self.inbox:  # the final model may be among these
                self.inbox.append(packet)
            else:
                self.ended = self.ended or farewell
        elif not self._challenged:
            challenge, self._challenged = admission.read(Challenge, packet), True
            join = admission.answer(challenge, self.invite, self.name, self._key, self._process)
            return [admission.write(join)]
        else:
            welcome = admission.read(Welcome, packet)
            if self.welcome is None or welcome.run != self.welcome.run:
                self.inbox.clear()
                self._replies, self._newest = {}, 0
            self.welcome, self.admitted = welcome, True
        return []
