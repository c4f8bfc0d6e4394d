"""More devices than the machine has room for as processes. Each has its own connection, key and home."""

import os
import selectors
import sys
import time
from pathlib import Path

from tests.support.deployment import Deployment
from umbel.client.device import Device
from umbel.client.join import read_invite
from umbel.client.link import Session
from umbel.client.link.dial import dial
from umbel.client.seat import Profile
from umbel.client.storage import FileSource, FolderStore

_DEVICES_A_PROCESS = 250


def join(deployment: Deployment, data: Path, names: list[str]) -> None:
    deployment.server.wait_for("Listening")
    for first in range(0, len(names), _DEVICES_A_PROCESS):
        arguments = deployment.invite, data, deployment.home("crowd"), *names[first:][:_DEVICES_A_PROCESS]
        deployment.start("crowd", *arguments, umbel=(sys.executable, "-m", __name__))


def _take_part(invite: str, data: str, homes: str, *waiting: str) -> None:
    """All on one thread, since a thread each would only measure the interpreter's lock."""
    parsed, selector, names = read_invite(invite), selectors.DefaultSelector(), list(waiting)
    while names or selector.get_map():
        if names:
            profile = Profile(names.pop(), os.urandom(32), parsed.fleet_secret)
            device = Device(profile, FileSource(Path(data)), FolderStore(Path(homes, profile.name)))
            channel, session = dial(parsed), Session.for_device(parsed, device)
            channel.flush()
            selector.register(channel.socket, selectors.EVENT_READ, (channel, session))
        for key, _ in selector.select(0 if names else None):
            channel, session = key.data
            for arrived in channel.read():
                if isinstance(arrived, bytes | bytearray):
                    channel.streams.append(session.receive(arrived))
            while not channel.flush():
                time.sleep(0.001)
            if session.ended:
                channel.websocket.send_close(1000)
                channel.flush()
                selector.unregister(channel.socket)


if __name__ == "__main__":
    _take_part(*sys.argv[1:])
