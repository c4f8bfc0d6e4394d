"""Dataclasses to msgpack and back, checked against their annotations.

A field may be an int, float, bool, str, bytes, NumPy array, list, dict, `X | None`, another dataclass,
or `Any` for plain msgpack values. Given a list of `blobs`, large byte strings travel beside the msgpack
instead of inside it, which saves copying them.
"""

import dataclasses
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import msgpack
import numpy as np

from .errors import ProtocolError

T = TypeVar("T")
Blobs = list[bytes] | None
Convert = Callable[[Any, Blobs], Any]

_BLOB_BYTES = 2048
_DTYPES = {np.dtype(code).str: np.dtype(code) for code in ("?", "u1", "u4", "u8", "i4", "i8", "f4", "f8")}


def pack(value: Any, blobs: Blobs = None) -> bytes:
    return msgpack.packb(_converters(type(value))[0](value, blobs))  # pyright: ignore[reportReturnType]


def unpack(kind: type[T], data: bytes, blobs: Blobs = None) -> T:
    """Any bytes give a `kind` whose fields have their annotated types, or a ProtocolError.

    Arrays come back read-only, and the caller checks their shape and dtype.
    """
    try:
        return _converters(kind)[1](msgpack.unpackb(data, strict_map_key=False), blobs)
    except (ValueError, TypeError, LookupError, OverflowError, msgpack.UnpackException) as error:
        raise ProtocolError(f"A malformed {kind.__name__} arrived ({type(error).__name__}).") from error


def _exactly(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError(kind)
    return value


def _write_bytes(value: bytes, blobs: Blobs) -> bytes | int:
    if blobs is None or len(value) < _BLOB_BYTES:
        return value
    blobs.append(value)
    return len(blobs) - 1


def _read_bytes(value: Any, blobs: Blobs) -> bytes:
    return _exactly(bytes, blobs[value] if blobs and type(value) is int else value)


def _write_array(value: np.ndarray, blobs: Blobs) -> list[Any]:
    return [value.dtype.str, value.shape, _write_bytes(value.tobytes(), blobs)]


def _read_array(value: Any, blobs: Blobs) -> np.ndarray:
    dtype, shape, data = _exactly(list, value)
    return np.frombuffer(_read_bytes(data, blobs), _DTYPES[dtype]).reshape(_exactly(list, shape))


@cache
def _converters(kind: Any) -> tuple[Convert, Convert]:
    """The functions that write and read one annotated type."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if kind is Any:
        return (lambda value, _: value), (lambda value, _: value)
    if kind in (int, float, bool, str):
        return (lambda value, _: kind(value)), (lambda value, _: _exactly(kind, value))
    if kind is bytes:
        return _write_bytes, _read_bytes
    if origin in (UnionType, Union):
        (inner,) = set(arguments) - {NoneType}
        write, read = _converters(inner)
        return (
            lambda value, blobs: None if value is None else write(value, blobs),
            lambda value, blobs: None if value is None else read(value, blobs),
        )
    if origin is list:
        write, read = _converters(arguments[0])
        return (
            lambda value, blobs: [write(item, blobs) for item in value],
            lambda value, blobs: [read(item, blobs) for item in _exactly(list, value)],
        )
    if origin is dict:
        (write_key, read_key), (write, read) = map(_converters, arguments)
        return (
            lambda value, blobs: {write_key(k, None): write(v, blobs) for k, v in value.items()},
            lambda value, blobs: {
                read_key(k, None): read(v, blobs) for k, v in _exactly(dict, value).items()
            },
        )
    if dataclasses.is_dataclass(kind):
        return _record_converters(kind)
    if origin is np.ndarray or getattr(origin, "__name__", "") == "NDArray":
        return _write_array, _read_array
    raise NotImplementedError(f"{kind} cannot be packed")


def _record_converters(kind: Any) -> tuple[Convert, Convert]:
    hints = get_type_hints(kind)
    parts = [(field.name, *_converters(hints[field.name])) for field in dataclasses.fields(kind)]

    def write_record(value: Any, blobs: Blobs) -> list[Any]:
        return [write(getattr(value, name), blobs) for name, write, _ in parts]

    def read_record(value: Any, blobs: Blobs) -> Any:
        items = zip(parts, _exactly(list, value), strict=True)
        return kind(*[read(item, blobs) for (_, _, read), item in items])

    return write_record, read_record
