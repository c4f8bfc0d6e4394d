"""Any Flower message as plain values and msgpack, so that a device reads it without importing flwr."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, cast

import msgpack

from .errors import InputError, ProtocolError
from .messages import MAX_MESSAGE_BYTES

CONFIG, METRICS, ARRAYS = range(3)
MAX_HEAD_BYTES = 16 << 20  # all but the long byte strings

Records = dict[str, Any]  # name: (CONFIG, METRICS or ARRAYS, fields); an array is [dtype, shape, stype, data]

_PART_BYTES = 8192
_MAX_CONTAINERS = 200_000  # an empty one is a byte on the wire and 70 in memory
_SORTS = {"ConfigRecord": CONFIG, "MetricRecord": METRICS, "ArrayRecord": ARRAYS}


@dataclass(slots=True)
class Letter:
    """A message's records, or its error as (code, reason). Only requests fill the other fields."""

    records: Records
    error: tuple[int, str] | None = None
    message_type: str = ""
    group_id: str = ""
    ttl: float = 0.0


def pack(letter: Letter) -> list[bytes]:
    """The parts of the packet that carries `letter`."""
    parts: list[bytes] = [b""]
    records = {
        name: (sort, {key: _lift(value, parts) for key, value in fields.items()})
        for name, (sort, fields) in letter.records.items()
    }
    head = records, letter.error, letter.message_type, letter.group_id, float(letter.ttl)
    parts[0] = cast(bytes, msgpack.packb(head))
    if (size := sum(map(len, parts))) > MAX_MESSAGE_BYTES or len(parts[0]) > MAX_HEAD_BYTES:
        raise InputError(
            f"A message of {size / 2**20:,.0f} MiB is over the limit: {MAX_MESSAGE_BYTES >> 20} MiB, "
            f"of which {MAX_HEAD_BYTES >> 20} MiB may be other than arrays and long byte strings."
        )
    return parts


def unpack(parts: list[bytes]) -> Letter:
    """Any bytes give a letter or a ProtocolError. Whoever reads a record checks its values."""
    try:
        match _load(parts):
            case [dict(records), None | [int(), str()] as error, str(kind), str(group), float(ttl)]:
                for name, (sort, fields) in records.items():
                    if type(name) is not str or sort not in _SORTS.values() or type(fields) is not dict:
                        raise TypeError
                return Letter(records, (int(error[0]), str(error[1])) if error else None, kind, group, ttl)
            case _:
                raise TypeError
    except (ValueError, TypeError, LookupError, RecursionError, msgpack.UnpackException) as error:
        raise ProtocolError("A malformed message arrived.") from error


def records_of(content: Mapping[str, Any]) -> Records:
    """A Flower `RecordDict` as plain values."""
    records: Records = {}
    for name, record in content.items():
        sort = next(_SORTS[base.__name__] for base in type(record).__mro__ if base.__name__ in _SORTS)
        if sort == ARRAYS:
            record = {key: [a.dtype, a.shape, a.stype, a.data] for key, a in record.items()}
        records[name] = sort, record
    return records


def content_of(records: Records, flower: ModuleType) -> Any:
    """The `RecordDict` again. `flower` is the module `flwr.app`, whose classes check every value."""
    try:
        return flower.RecordDict({name: _record(flower, *record) for name, record in records.items()})
    except (TypeError, ValueError) as error:
        raise ProtocolError("A message arrived with values that Flower does not allow.") from error


def _record(flower: ModuleType, sort: int, fields: dict[str, Any]) -> Any:
    if sort != ARRAYS:
        return (flower.ConfigRecord if sort == CONFIG else flower.MetricRecord)(fields)
    record = flower.ArrayRecord()
    for key, (dtype, shape, stype, data) in fields.items():
        record[key] = flower.Array(dtype, tuple(shape), stype, data)
    return record


def _lift(value: Any, parts: list[bytes]) -> Any:
    """Move a long byte string into `parts`, and leave its number in its place."""
    if isinstance(value, bytes) and len(value) >= _PART_BYTES:
        parts.append(value)
        return msgpack.ExtType(0, (len(parts) - 1).to_bytes(4, "little"))
    if isinstance(value, list) and value and isinstance(value[-1], bytes):
        return [_lift(item, parts) for item in value]
    return value


def _load(parts: list[bytes]) -> Any:
    def part(_: int, index: bytes) -> bytes:
        return parts[int.from_bytes(index, "little")]

    if len(parts[0]) <= _MAX_CONTAINERS:
        return msgpack.unpackb(parts[0], ext_hook=part)
    if len(parts[0]) > MAX_HEAD_BYTES:
        raise ValueError
    seen = itertools.count()

    def count(container: Any) -> Any:
        if next(seen) > _MAX_CONTAINERS:
            raise ValueError
        return container

    return msgpack.unpackb(parts[0], ext_hook=part, list_hook=count, object_hook=count)
