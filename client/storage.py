"""Sources and stores: on disk for a real device, in memory for a simulated one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ..protocol.errors import SharedInputError
from ..protocol.files import write_atomically
from ..protocol.wire import Buffer

T = TypeVar("T")


@dataclass(frozen=True)
class FileSource:
    path: Path

    def read(self, reader: Callable[[Any], T]) -> T:
        return reader(self.path)


@dataclass(frozen=True)
class MemorySource:
    data: Any

    def read(self, reader: Callable[[Any], T]) -> T:
        return self.data


@dataclass(frozen=True)
class NoSource:
    why: str

    def read(self, reader: Callable[[Any], T]) -> T:
        raise SharedInputError(f"This job needs data, and {self.why}.")


@dataclass(frozen=True)
class FolderStore:
    folder: Path

    def get(self, name: str) -> bytes | None:
        path = self.folder / name
        return path.read_bytes() if path.exists() else None

    def put(self, name: str, *parts: Buffer) -> None:
        path = self.folder / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, parts, private=True)


@dataclass(frozen=True)
class MemoryStore:
    files: dict[str, bytes] = field(default_factory=dict)

    def get(self, name: str) -> bytes | None:
        return self.files.get(name)

    def put(self, name: str, *parts: Buffer) -> None:
        self.files[name] = b"".join(parts)


class NoStore:
    """For a simulated device that is never restarted."""

    def get(self, name: str) -> bytes | None:
        return None

    def put(self, name: str, *parts: Buffer) -> None: ...
