"""A real device: its home, its data and the link, put together."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..protocol import messages
from ..protocol.admission import Farewell
from ..protocol.cluster.job import DEFAULT_MIN_GROUP
from ..protocol.errors import InputError
from ..protocol.invite import Invite
from .device import Device
from .home import DeviceHome
from .link.line import Line
from .link.session import Session
from .seat import Profile
from .storage import FileSource, NoSource


def read_invite(invite: str | Path) -> Invite:
    """From its code, its URL or its file."""
    if os.path.isfile(invite):
        return Invite.read(Path(invite))
    try:
        return Invite.parse(str(invite))
    except InputError:
        if Path(invite).suffix == ".txt":  # a file's name, which is safe to quote
            raise InputError(f"There is no file {invite}.") from None
        raise


def join(
    invite: str | Path,
    data: str | Path | None,
    home: str | Path | None = None,
    name: str | None = None,
    min_group: int = DEFAULT_MIN_GROUP,
    consents: Iterable[str] = (),
    report: Callable[[str], None] = print,
) -> Farewell:
    """Take part in the server's job until it ends. Returns the exit status and the reason."""
    parsed, consents = read_invite(invite), frozenset(consents)
    if data is None and "open" not in consents:
        raise InputError("Give this device's data with --data. Only opening a model needs none.")
    if data is not None and not os.access(data, os.R_OK):
        raise InputError(f"{data} does not exist, or cannot be read.")
    if min_group < 1:
        raise InputError(f"--min-group must be at least 1, not {min_group}.")
    with DeviceHome(home, name, report) as own:
        report(f"This device's home is {own.folder}.")
        profile = Profile(own.name, own.lasting_key, parsed.fleet_secret, min_group, consents)
        source = NoSource("the device was started without --data") if data is None else FileSource(Path(data))
        device = _Resident(profile, source, own, report)
        return Line(Session.for_device(parsed, device), report).run()


class _Resident(Device):
    """Tells its home which run is writing."""

    def handle(self, request: messages.Fields) -> dict[str, Any]:
        if request.get("kind") == "hello" and isinstance(self.store, DeviceHome):
            self.store.enter(messages.decode(request).run)
        return super().handle(request)
