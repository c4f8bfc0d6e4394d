"""The link's packets, cut into WebSocket messages and put together again.

    prefix   kind, number, floor, and how many parts follow
    sizes    of each part
    parts    a msgpack head, then the large byte strings that it refers to

A packet starts a new WebSocket message, and no message is longer than `CHUNK`. So pings pass in the middle
of a long transfer, and a receiver knows what a packet will cost before it stores any of it.
"""

import io
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .errors import ProtocolError
from .messages import MAX_MESSAGE_BYTES

PATH = "/link"
CHUNK = 256 << 10
MAX_PARTS = 50_000  # their sizes fit in the first chunk

CHALLENGE, JOIN, WELCOME, FAREWELL, REQUEST, REPLY = range(6)

Buffer = bytes | bytearray | memoryview

_PREFIX = struct.Struct("<BQQI")  # every version keeps this, so that each can tell another that they differ


@dataclass(slots=True)
class Packet:
    kind: int
    number: int  # of the request; during admission, the protocol's version
    parts: list[bytes]
    floor: int = 0  # the server wants no more replies with a lower number

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    def chunks(self) -> Iterator[Buffer]:
        """The WebSocket messages that carry the packet. Large parts are not copied."""
        sizes = list(map(len, self.parts))
        start = _PREFIX.pack(self.kind, self.number, self.floor, len(sizes))
        batch: list[Buffer] = [start + struct.pack(f"<{len(sizes)}I", *sizes)]
        room = CHUNK - len(batch[0])
        for part in self.parts:
            rest: Buffer = part
            while len(rest) > room:
                rest = memoryview(rest)
                yield b"".join([*batch, rest[:room]]) if batch else rest[:room]
                batch, rest, room = [], rest[room:], CHUNK
            batch.append(rest)
            room -= len(rest)
        yield b"".join(batch)


class Assembler:
    """Turns one connection's messages into packets. Those that are not `wanted` pass without being stored."""

    def __init__(
        self, limit: int = MAX_MESSAGE_BYTES, wanted: Callable[[Packet], bool] = lambda _: True
    ) -> None:
        self.limit, self._wanted = limit, wanted
        self.held = 0  # bytes stored of an unfinished packet
        self._packet: Packet | None = None
        self._sizes: tuple[int, ...] = ()
        self._part: io.BytesIO | None = None
        self._missing = 0

    def feed(self, message: Buffer) -> Packet | None:
        """Any bytes give a packet, None if more must come, or a ProtocolError."""
        data = memoryview(message)
        if not self._missing:
            data = self._begin(data)
        if len(data) > self._missing:
            raise ProtocolError("A packet is longer than it said.")
        self._missing -= len(data)
        packet = self._packet
        if packet is None or not self._wanted(packet):
            return self.discard()
        self._store(packet.parts, data)
        if self._missing:
            self.held += len(data)
            return None
        self._packet, self.held = None, 0
        return packet

    def discard(self) -> None:
        """Let the rest of the current packet pass."""
        self._packet, self._part, self.held = None, None, 0

    def _begin(self, data: memoryview) -> memoryview:
        try:
            kind, number, floor, count = _PREFIX.unpack_from(data)
            if not 0 < count <= MAX_PARTS:
                raise ProtocolError(f"A packet cannot have {count} parts.")
            sizes = struct.unpack_from(f"<{count}I", data, _PREFIX.size)
        except struct.error as error:
            raise ProtocolError("A packet is cut short.") from error
        if sum(sizes) > self.limit:
            raise ProtocolError(f"A packet of {sum(sizes):,} bytes is over the limit of {self.limit:,}.")
        self._packet, self._sizes, self._missing = Packet(kind, number, [], floor), sizes, sum(sizes)
        return data[_PREFIX.size + 4 * count :]

    def _store(self, parts: list[bytes], data: memoryview) -> None:
        for index in range(len(parts), len(self._sizes)):
            size = self._sizes[index]
            if self._part is None:
                if size <= len(data):
                    parts.append(bytes(data[:size]))
                    data = data[size:]
                    continue
                # These pages cost nothing until they are written, and `getvalue` does not copy them.
                self._part = io.BytesIO(bytes(size))
            data = data[self._part.write(data[: size - self._part.tell()]) :]
            if self._part.tell() < size:
                return
            parts.append(self._part.getvalue())
            self._part = None
