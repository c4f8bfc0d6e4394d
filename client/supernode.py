"""A real device on a stock Flower SuperNode, which starts a new process for every message.

The node's `--node-config` takes the place of the options of `umbel join`. The session waits in
`context.state`, which stays on the node, and all that must outlast a restart is in the device's home.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from ..protocol import messages
from ..protocol.cluster.job import DEFAULT_MIN_GROUP
from ..protocol.errors import InputError
from ..protocol.messages import RECORD, Refusal
from ..protocol.settings import build, setting
from .app import client_app
from .device import Device
from .home import DeviceHome
from .join import read_invite
from .seat import Profile
from .storage import FileSource, NoSource

_RUN = "umbel-run"
_log = logging.getLogger("flwr")  # a ClientApp's log stays on its node


@dataclass(frozen=True, kw_only=True)
class NodeConfig:
    invite: str = setting("The invite's file. Devices check each other's keys with its secret.")
    data: str | None = setting("This device's data. Only opening a model needs none.", None)
    name: str | None = setting("A vertical job's party. Default: the home's, or a new one.", None)
    home: str | None = setting("For its key and model. Default: ~/.umbel/NAME or device.", None)
    min_group: int = setting("The smallest pod that it joins.", DEFAULT_MIN_GROUP, least=1)
    consent: str = setting("What a vertical job may do, as for `umbel join`, with commas between.", "")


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
    if request["kind"] == "hello":
        context.state[_RUN] = ConfigRecord({"run": messages.decode(request).run})
    with DeviceHome(config.home and Path(config.home).expanduser(), config.name, _report) as home:
        if _RUN in context.state:
            home.enter(context.state[_RUN]["run"])  # pyright: ignore[reportArgumentType]
        consents = frozenset(config.consent.replace(",", " ").split())
        profile = Profile(home.name, home.lasting_key, invite.fleet_secret, config.min_group, consents)
        source = (
            FileSource(Path(config.data).expanduser())
            if config.data
            else NoSource("the node config names none")
        )
        device = Device(profile, source, home, _report)
        reply = client_app(lambda _: device)(message, context)
    if device.ended:
        _log.log(logging.ERROR if device.ended.status else logging.INFO, "%s", device.ended.reason)
    return reply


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
