"""Typed messages, and those that open and close every job.

A message travels as `Fields`, which is also a valid Flower `ConfigRecord`, under the name `RECORD` in a
Flower message of type `MESSAGE_TYPE`:

    kind      the name it was registered under
    attempt   which start of the run it belongs to; keys are fresh for each
    head      its fields, as msgpack
    blobs     its large byte strings, if it has any

    server                      device
    Hello(run, job)       ->    Ready(card)
    the strategy's steps  ->    their replies, Refusal, or Stranger if it has not had this attempt's Hello
    Stop                  ->    Done
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

from . import codec
from .errors import ProtocolError, SharedInputError
from .keys import Card

VERSION = 3
RECORD = "umbel"
MESSAGE_TYPE = "train"
MAX_MESSAGE_BYTES = 256 << 20

T = TypeVar("T")
Fields = Mapping[str, Any]

_TYPES: dict[str, type] = {}
_KINDS: dict[type, str] = {}


@dataclass_transform()
def message(kind: str) -> Callable[[type[T]], type[T]]:
    """Make a class a dataclass that can be sent."""

    def register(cls: type[T]) -> type[T]:
        _TYPES[kind], _KINDS[cls] = dataclass(cls), kind
        return cls

    return register


def check_versions(server: int, device: int) -> None:
    if server != device:
        raise SharedInputError(
            f"The server speaks version {server} of Umbel's protocol and the device version {device}. "
            "Upgrade the older one."
        )


def encode(value: Any, attempt: bytes) -> dict[str, Any]:
    blobs: list[bytes] = []
    fields = {"kind": _KINDS[type(value)], "attempt": attempt, "head": codec.pack(value, blobs)}
    return fields | {"blobs": blobs} if blobs else fields


def decode(fields: Fields) -> Any:
    kind, head, blobs = fields.get("kind"), fields.get("head"), fields.get("blobs", [])
    if type(kind) is not str or kind not in _TYPES or type(head) is not bytes or type(blobs) is not list:
        raise ProtocolError("A message of an unknown kind arrived.")
    return codec.unpack(_TYPES[kind], head, blobs)


def size(fields: Fields) -> int:
    """The bytes that a well-formed message carries, before any transport's framing."""
    return len(fields["head"]) + sum(map(len, fields.get("blobs", ())))


@message("hello")
class Hello:
    version: int
    run: bytes  # the same for every attempt, so a device can tell which checkpoints are this run's
    job: dict[str, Any]


@message("ready")
class Ready:
    card: Card


@message("stranger")
class Stranger:
    """The device has restarted, or has never been greeted in this attempt."""


@message("refusal")
class Refusal:
    reason: str  # holds nothing of the device's data
    users_fault: bool


@message("stop")
class Stop:
    status: int  # the exit status that the device should end with
    reason: str


@message("done")
class Done:
    """The reply that says nothing more."""
