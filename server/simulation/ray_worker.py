"""The devices that live in one Ray actor. Its machine may not see the run folder, so it writes no file."""

from typing import cast

from flwr.app import ConfigRecord, Context, Message
from flwr.clientapp import ClientApp

from ...client.app import client_app
from ...client.device import Device
from ...client.seat import Profile, Source
from ...client.storage import MemoryStore, NoStore
from ...protocol.wire import Buffer

_FILES, _LINES = "files", "lines"

_devices: dict[int, Device] = {}
_files: dict[str, bytes] = {}  # what the current message has written
_lines: list[str] = []
_resident = client_app(lambda context: _devices[int(context.node_config["partition-id"])])

app = ClientApp()


@app.train()
def _answer(message: Message, context: Context) -> Message:
    reply = _resident(message, context)
    if _files or _lines:
        context.state[_FILES] = ConfigRecord({**_files})
        context.state[_LINES] = ConfigRecord({_LINES: _lines[:]})
        _files.clear()
        _lines.clear()
    return reply


def load() -> ClientApp:
    return app


def settle(index: int, profile: Profile, source: Source, keeps_files: bool) -> ClientApp:
    """`load`, for a device's first message."""
    _devices[index] = Device(profile, source, _EchoingStore() if keeps_files else NoStore(), _lines.append)
    return app


def replay(context: Context, device: Device) -> None:
    """On the server's machine: have `device` store and report what its twin in the actor did."""
    if _FILES in context.state:
        for name, content in context.state[_FILES].items():
            device.store.put(name, cast(bytes, content))
        for line in context.state[_LINES][_LINES]:  # pyright: ignore[reportGeneralTypeIssues]
            device.report(str(line))


class _EchoingStore(MemoryStore):
    def put(self, name: str, *parts: Buffer) -> None:
        super().put(name, *parts)
        _files[name] = self.files[name]
