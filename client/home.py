"""A device's home: who it is, its checkpoints and its model.

home.json    the format, the device's name and lasting key, and the run that wrote each file
earlier/N/   a run's files, copied before a later run first replaced one of them
session      on a SuperNode only, and sealed: its state between two messages
the rest     the strategy's files, such as model.tflite
"""

import json
import os
import socket
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self
from urllib.parse import quote

from ..protocol.errors import InputError, check_format
from ..protocol.files import write_atomically
from ..protocol.keys import check_name
from ..protocol.locks import locked
from ..protocol.wire import Buffer
from .storage import FolderStore

FORMAT = 1

_KEPT = "kept"  # in place of a run: the file has a copy under earlier/


class DeviceHome:
    """The device's `Store`, and a context manager that holds the folder against other processes."""

    def __init__(
        self, path: str | Path | None, name: str | None = None, report: Callable[[str], None] = lambda _: None
    ) -> None:
        if name is not None:
            check_name(name)
        self.folder = Path(
            path or Path.home() / ".umbel" / quote(name or "device", safe="").replace(".", "%2E")
        )
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._files, self._report = FolderStore(self.folder), report
        with ExitStack() as stack:
            stack.enter_context(locked(self.folder, "Give each device its own --home."))
            self._load(name)
            self._lock = stack.pop_all()
        self._run = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def enter(self, run: bytes) -> None:
        """Say which run the next writes belong to."""
        self._run = run.hex()

    def get(self, name: str) -> bytes | None:
        return self._files.get(name)

    def put(self, name: str, *parts: Buffer) -> None:
        self._claim(name)
        self._files.put(name, *parts)

    def _load(self, name: str | None) -> None:
        path = self.folder / "home.json"
        if path.exists():
            try:
                facts = json.loads(path.read_bytes())
                check_format(facts["format"], FORMAT, str(path))
                self.name, self.lasting_key = facts["name"], bytes.fromhex(facts["key"])
                self._owners: dict[str, str] = dict(facts["files"])
            except (ValueError, LookupError, TypeError) as error:
                raise InputError(f"{path} is damaged, or {self.folder} is not a device's home.") from error
            if name in (None, self.name):
                return
        else:
            self.lasting_key, self._owners = os.urandom(32), {}
        # Most Raspberry Pis have the same host name.
        self.name: str = name or f"{socket.gethostname().split('.')[0][:40]}-{os.urandom(3).hex()}"
        self._save()

    def _save(self) -> None:
        facts = {"format": FORMAT, "name": self.name, "key": self.lasting_key.hex(), "files": self._owners}
        write_atomically(
            self.folder / "home.json", json.dumps(facts, indent=1).encode() + b"\n", private=True
        )

    def _claim(self, name: str) -> None:
        """Before a run first changes a file that it did not write, keep a copy of what earlier runs left."""
        if self._owners.get(name) == self._run:
            return
        if (self.folder / name).exists() and (owner := self._owners.get(name)) != _KEPT:
            self._keep([name] if owner is None else [n for n, run in self._owners.items() if run == owner])
            self._owners = {n: _KEPT if run == owner else run for n, run in self._owners.items()}
        self._owners[name] = self._run
        self._save()

    def _keep(self, names: list[str]) -> None:
        number = 1
        while (folder := self.folder / "earlier" / str(number)).exists():
            number += 1
        for name in names:
            if (content := self.get(name)) is not None:
                FolderStore(folder).put(name, content)
        self._report(f"This is a new run. What an earlier one left here is kept in {folder}.")
