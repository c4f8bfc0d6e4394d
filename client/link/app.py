"""Any Flower `ClientApp` on the link."""

import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import flwr.app
from flwr.app import Context, Message, Metadata, RecordDict
from flwr.clientapp import ClientApp

from ...protocol import letters
from ...protocol.errors import failure
from ...protocol.letters import Letter
from ..home import DeviceHome
from ..join import read_invite
from .line import Line
from .session import APP_FAILED, Session

Config = Mapping[str, bool | float | int | str]

_SERVER_NODE = 1


def run_client_app(
    app: ClientApp,
    invite: str | Path,
    home: str | Path | None = None,
    name: str | None = None,
    node_config: Config | None = None,
    run_config: Config | None = None,
    report: Callable[[str], None] = lambda _: None,
) -> None:
    """Answer a `LinkGrid` until it dismisses its devices. `invite` is a code or its file.

    `context.state` lasts until this process or the server restarts.
    """
    context: Context | None = None

    def handle(letter: Letter, number: int) -> Letter:
        nonlocal context
        assert session.welcome
        run, node = session.welcome.run, session.welcome.node
        if context is None or context.run_id != run:
            context = Context(run, node, dict(node_config or {}), RecordDict(), dict(run_config or {}))
        try:
            return _letter(app(_message(letter, number, context), context))
        except Exception as error:  # its text may quote the device's data, so only its type is sent
            logging.getLogger("umbel").exception("The ClientApp failed.")
            return Letter({}, (APP_FAILED, f"The ClientApp raised {type(error).__name__}."))

    parsed = read_invite(invite)
    with DeviceHome(home, name) as own:
        session = Session(parsed, own.name, own.lasting_key, handle)
        ended = Line(session, report).run()
    if ended.status:
        raise failure(ended.status, ended.reason)


def _message(letter: Letter, number: int, context: Context) -> Message:
    metadata = Metadata(
        run_id=context.run_id,
        message_id=str(number),
        src_node_id=_SERVER_NODE,
        dst_node_id=context.node_id,
        reply_to_message_id="",
        group_id=letter.group_id,
        created_at=time.time(),  # by this clock, so that a wrong one cannot make the message look expired
        ttl=letter.ttl,
        message_type=letter.message_type,
    )
    return Message(content=letters.content_of(letter.records, flwr.app), metadata=metadata)  # pyright: ignore


def _letter(reply: Message) -> Letter:
    if reply.has_error():
        return Letter({}, (reply.error.code, reply.error.reason or ""))
    return Letter(letters.records_of(reply.content))
