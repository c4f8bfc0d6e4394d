"""A slow network on loopback: a TCP proxy that gives each connection its own delay and rate."""

import asyncio
import threading
import time
from contextlib import suppress
from typing import Self


class SlowProxy:
    """Listens on `port` and forwards to `upstream`. `carried` is the bytes of each direction of each link."""

    def __init__(self, port: int, upstream: int, round_trip: float, bits_a_second: float) -> None:
        self.port, self.upstream, self.delay, self.rate = port, upstream, round_trip / 2, bits_a_second / 8
        self.carried: list[int] = []
        self._listening = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._listening.wait()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    async def _serve(self) -> None:
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        async with await asyncio.start_server(self._link, "127.0.0.1", self.port):
            self._listening.set()
            await self._closing.wait()

    async def _link(self, near: asyncio.StreamReader, back: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            far, onward = await asyncio.open_connection("127.0.0.1", self.upstream)
            await asyncio.gather(self._carry(near, onward), self._carry(far, back))
        back.close()

    async def _carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        """Each chunk leaves when the wire is free, and arrives one delay after its last bit has left."""
        index, free = len(self.carried), 0.0
        self.carried.append(0)
        while chunk := await source.read(1 << 15):
            self.carried[index] += len(chunk)
            free = max(free, time.monotonic()) + len(chunk) / self.rate
            self._loop.call_at(free + self.delay, sink.write, chunk)
        self._loop.call_at(max(free, time.monotonic()) + 2 * self.delay, sink.close)
