"""A real device on a stock Flower SuperNode, which starts a new process for every message.

The node's `--node-config` takes the place of the options of `umbel join`. The session waits in the device's
home, sealed under a key that only `context.state` holds. It cannot wait in `context.state` itself: Flower
stores that after it has sent the reply, and gives up on a large one, which would set the device back a step.
"""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from ..protocol import codec, messages
from ..protocol.cluster.job import DEFAULT_MIN_GROUP
from ..protocol.errors import InputError
from ..protocol.messages import RECORD, Refusal
from ..protocol.primitives import decrypt, encrypt
from ..protocol.settings import build, setting
from .app import client_app
from .device import Device
from .home import DeviceHome
from .join import read_invite
from .seat import Profile
from .storage import FileSource, FolderStore, NoSource

_KEY, _SESSION = "umbel-key", "session"
_log = logging.getLogger("flwr")  # a ClientApp's log stays on its node


@dataclass(frozen=True, kw_only=True)
class NodeConfig:
    invite: str = setting("The invite's file. Devices check each other's keys with its secret.")
    data: str | None = setting("This device's data. Only opening a model needs none.", None)
    name: str | None = setting("A vertical job's party. Default: the home's, or a new one.", None)
    home: str | None = setting("For its key and model. Default: ~/.umbel/NAME or device.", None)
    min_group: int = setting("The smallest pod that it joins.", DEFAULT_MIN_GROUP, least=1)
    consent: str = setting("What a vertical job may do, as for `umbel join`, with commas between.", "")


@dataclass(frozen=True)
class _Session:
    run: bytes
    device: bytes


def supernode_app() -> ClientApp:
    """A `ClientApp` that takes part in either strategy."""
    app = ClientApp()

    @app.train()
    def answer(message: Message, context: Context) -> Message:
        # Flower would send an exception's text to the server, and that can quote the device's files.
        try:
            return _answer(message, context)
        except InputError as error:
            _log.error("%s", error)
            refusal = Refusal("Its node config or home is at fault. The node's log says why.", True)
        except Exception as error:
            _log.exception("The device failed.")
            refusal = Refusal(f"It failed with {type(error).__name__}. The node's log says why.", False)
        fields = messages.encode(refusal, b"")
        return Message(RecordDict({RECORD: ConfigRecord(fields)}), reply_to=message)

    return app


def _answer(message: Message, context: Context) -> Message:
    config, request = _read_config(context.node_config), message.content[RECORD]
    invite = read_invite(Path(config.invite).expanduser())
    if _KEY not in context.state:
        context.state[_KEY] = ConfigRecord({_KEY: os.urandom(32)})
    key = cast(bytes, context.state[_KEY][_KEY])
    with DeviceHome(config.home and Path(config.home).expanduser(), config.name, _report) as home:
        files = FolderStore(home.folder)  # past the home, which would keep a copy for each run
        session = _open(key, files.get(_SESSION))
        run = messages.decode(request).run if request["kind"] == "hello" else session.run
        home.enter(run)
        consents = frozenset(config.consent.replace(",", " ").split())
        profile = Profile(home.name, home.lasting_key, invite.fleet_secret, config.min_group, consents)
        source = (
            FileSource(Path(config.data).expanduser())
            if config.data
            else NoSource("the node config names none")
        )
        device = Device(profile, source, home, _report)
        device.restore(session.device)
        reply = client_app(lambda _: device)(message, context)
        if device.ended:
            (home.folder / _SESSION).unlink(missing_ok=True)
            _log.log(logging.ERROR if device.ended.status else logging.INFO, "%s", device.ended.reason)
        else:
            nonce = os.urandom(12)
            files.put(_SESSION, nonce, encrypt(key, nonce, codec.pack(_Session(run, device.dump()))))
    return reply


def _open(key: bytes, sealed: bytes | None) -> _Session:
    """One that was left under another key counts as none, so the server greets the device again."""
    with suppress(ValueError):
        if sealed:
            return codec.unpack(_Session, decrypt(key, sealed[:12], sealed[12:]))
    return _Session(b"", b"")


def _read_config(node_config: Mapping[str, Any]) -> NodeConfig:
    """Keys that are not Umbel's belong to the node's other apps."""
    given = {key.lower().replace("-", "_"): value for key, value in node_config.items()}
    own = {key: value for key, value in given.items() if key in NodeConfig.__dataclass_fields__}
    config = build(NodeConfig, own, "--node-config ")
    if config.data and not Path(config.data).expanduser().exists():
        raise InputError(f"{config.data} does not exist.")
    return config


def _report(line: str) -> None:
    _log.info("%s", line)
