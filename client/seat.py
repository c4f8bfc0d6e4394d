"""What a device is given by its owner, and what each protocol's half is given by the device.

All I/O is behind `Source` and `Store`, so the same state machines run in a simulation, on a SuperNode,
on a Pi and in a browser.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from ..protocol.cluster.job import DEFAULT_MIN_GROUP
from ..protocol.keys import Keyring
from ..protocol.streams import Label, derive
from ..protocol.wire import Buffer

T = TypeVar("T")
JobT = TypeVar("JobT")


@dataclass(frozen=True)
class Profile:
    """Who a device is, and what its owner allows."""

    name: str
    lasting_key: bytes = field(repr=False)
    fleet_secret: bytes = field(repr=False)  # from the invite; the server lacks it
    min_group: int = DEFAULT_MIN_GROUP
    consents: frozenset[str] = frozenset()
    simulation_seed: bytes | None = None

    def secret(self, *labels: Label) -> bytes:
        """32 fresh random bytes for a draw that shapes the result. Only a simulation repeats them."""
        if self.simulation_seed is None:
            return os.urandom(32)
        return derive(self.simulation_seed, self.name, *labels)


class Source(Protocol):
    """The device's data, not yet read: only the job says how to read it."""

    def read(self, reader: Callable[[Any], T]) -> T:
        """`reader(path)`, or data that a simulation has already read."""
        ...


class Store(Protocol):
    """Named files that outlast the process. A write is atomic, and readable by the owner alone."""

    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, *parts: Buffer) -> None:
        """The file is its parts, one after the other."""
        ...


@dataclass(frozen=True)
class Seat(Generic[JobT]):
    """A device's place in one attempt at a run."""

    profile: Profile
    source: Source
    store: Store
    run: bytes
    job: JobT
    keyring: Keyring
    report: Callable[[str], None]  # a line for the device's owner


class Role(Protocol):
    """One protocol's half. It is made from a `Seat`, and from what `dump` gave if it is being restored."""

    def handle(self, request: Any) -> Any: ...

    def dump(self) -> bytes:
        """The state that is needed between messages. Caches are left out, and rebuilt."""
        ...
