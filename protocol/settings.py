"""Settings as dataclass fields that know their meaning and range, and the check of a table against them."""

import dataclasses
import math
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from .errors import InputError, suggest

T = TypeVar("T")

_NOUNS = {int: "a whole number", float: "a number", str: "text in quotes", bool: "true or false"}


def setting(
    meaning: str,
    default: Any = dataclasses.MISSING,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    below: float | None = None,
) -> Any:
    """A field with no default is required. Bounds apply to a number, or to each number of a list."""
    bounds = {"at least": least, "above": above, "at most": most, "below": below}
    limits = {word: bound for word, bound in bounds.items() if bound is not None}
    return dataclasses.field(default=default, metadata={"meaning": meaning, "limits": limits})


def build(kind: type[T], table: Any, prefix: str = "") -> T:
    """Check `table` and make a `kind` of it. An error names the setting and the nearest right answer."""
    if not isinstance(table, Mapping):
        raise InputError(f"{prefix.rstrip('.')} must be a table of settings, not {table!r}.")
    fields = {field.name: field for field in dataclasses.fields(kind)}  # pyright: ignore[reportArgumentType]
    hints = get_type_hints(kind)
    for name in table:
        if name not in fields:
            raise InputError(f"There is no setting {prefix + str(name)!r}. {suggest(str(name), fields)}")
    values = {}
    for name, field in fields.items():
        if table.get(name) is not None:
            values[name] = _checked(prefix + name, table[name], hints[name], field.metadata["limits"])
        elif field.default is dataclasses.MISSING:
            raise InputError(f"The job needs {prefix + name!r}. {field.metadata['meaning']}")
    return kind(**values)


def _checked(name: str, value: Any, kind: Any, limits: Mapping[str, float]) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        (inner,) = set(arguments) - {NoneType}
        return _checked(name, value, inner, limits)
    if origin is Literal:
        if value not in arguments:
            raise InputError(f"{name} cannot be {value!r}. {suggest(str(value), arguments)}")
        return value
    if origin is list:
        if not isinstance(value, list | tuple):
            raise InputError(f"{name} must be a list in square brackets, not {value!r}.")
        return [_checked(f"Each of {name}", item, arguments[0], limits) for item in value]
    if origin is dict:
        if not isinstance(value, Mapping):
            raise InputError(f"{name} must be a table, not {value!r}.")
        return {
            str(key): _checked(f"{name}.{key}", item, arguments[1], limits) for key, item in value.items()
        }
    if kind is float and type(value) is int and abs(value) < 1 << 63:
        value = float(value)
    if type(value) is not kind or (kind is float and not math.isfinite(value)):
        raise InputError(f"{name} must be {_NOUNS[kind]}, not {value!r}.")
    for word, bound in limits.items():
        fits = {"at least": value >= bound, "above": value > bound, "at most": value <= bound}
        if not fits.get(word, value < bound):
            raise InputError(f"{name} must be {word} {bound}, not {value!r}.")
    return value
