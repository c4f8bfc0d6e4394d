"""A phone: Chromium as a Pixel 7, and a relay before the server that records and disturbs its traffic."""

import asyncio
import inspect
import json
import ssl
import threading
from contextlib import ExitStack, contextmanager

import pytest

from umbel.edge.phone import runtime_folder

from .browser import chromium
from .deployment import PATIENCE

PIXEL_7 = {
    "viewport": {"width": 412, "height": 839},
    "device_scale_factor": 2.625,
    "is_mobile": True,
    "has_touch": True,
}


@contextmanager
def phone_browser():
    if not runtime_folder().exists():
        pytest.skip("The phone page's runtime is missing. Install npm, then run: umbel phone")
    with chromium() as browser:
        yield browser


def new_phone(browser, **options):
    """A Playwright context that accepts the generated certificate, as its owner does by hand."""
    context = browser.new_context(**PIXEL_7 | options, ignore_https_errors=True)
    context.set_default_timeout(1000 * PATIENCE)
    return context


def reach(page, screen):
    """Wait for a screen, and fail at once if the page gives up instead."""
    page.wait_for_selector(f"body[data-screen={screen}], body[data-screen=ended]")
    assert page.get_attribute("body", "data-screen") == screen, page.inner_text("main")


def python_in(page, address):
    """Loads the page's Pyodide. Returns `call(function, *arguments)`, which runs a function's source there.

    Arguments and the result are what JSON can hold, but an argument may be bytes.
    """
    page.goto(f"https://{address}/blank")
    page.evaluate(
        "async () => { window.python = await (await import('/phone/python.js')).loadPython(() => {}) }"
    )

    def call(function, *arguments):
        code = f"{inspect.getsource(function)}import json\njson.dumps({function.__name__}(*{arguments!r}))"
        return json.loads(page.evaluate("code => python.runPython(code)", code))

    return call


class Relay(ExitStack):
    """Opens TLS with the server's own key. `requests` has the head of each HTTP request, as it was sent."""

    def __init__(self, deployment):
        super().__init__()
        self.requests = []
        self._port, self._writers, self._frozen = deployment.port, set(), set()
        home, front = deployment.server_home, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        front.load_cert_chain(home / "certificate.pem", home / "key.pem")
        self._back = ssl.create_default_context(cafile=home / "certificate.pem")
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        listening = asyncio.start_server(self._carry, "127.0.0.1", 0, ssl=front)
        server = asyncio.run_coroutine_threadsafe(listening, self._loop).result()
        self.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self.callback(self._loop.close)
        self.callback(thread.join)
        self.callback(lambda: asyncio.run_coroutine_threadsafe(self._close(server), self._loop))

    @property
    def paths(self):
        return [request.split()[1].decode() for request in self.requests]

    def cut(self):
        """Break every connection, so that both ends notice."""
        self._loop.call_soon_threadsafe(lambda: [writer.transport.abort() for writer in self._writers])

    def freeze(self):
        """Swallow all that the open connections carry, as a network does that has forgotten them."""
        self._frozen |= self._writers

    async def _close(self, server):
        server.close()
        for writer in self._writers:
            writer.transport.abort()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
        self._loop.stop()

    async def _carry(self, reader, writer):
        self._writers.add(writer)
        try:
            self.requests.append(head := await reader.readuntil(b"\r\n\r\n"))
            back_reader, back_writer = await asyncio.open_connection("127.0.0.1", self._port, ssl=self._back)
            self._writers.add(back_writer)
            back_writer.write(head)
            await asyncio.gather(self._pipe(reader, back_writer), self._pipe(back_reader, writer))
        except (OSError, EOFError):
            pass
        writer.close()

    async def _pipe(self, reader, writer):
        try:
            while data := await reader.read(1 << 16):
                if writer not in self._frozen:
                    writer.write(data)
                    await writer.drain()
        finally:
            if writer not in self._frozen:
                writer.close()
