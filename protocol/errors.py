"""Errors that reach people. Each says what happened and, where there is one, what to try."""

from collections.abc import Iterable
from difflib import get_close_matches


class UmbelError(Exception):
    """A failure with a message fit to print without a traceback."""

    exit_status = 1


class InputError(UmbelError):
    """The user's file, setting or argument is at fault."""

    exit_status = 2


class SharedInputError(InputError):
    """An InputError whose text holds nothing of a device's data, so the device may tell the server."""


class ProtocolError(UmbelError):
    """A peer sent something that the protocol does not allow."""


def failure(status: int, reason: str) -> UmbelError:
    """The error that ends a command with the status that a peer or a child process gave."""
    return (InputError if status == InputError.exit_status else UmbelError)(reason)


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest of `known`, or a list of them."""
    spellings = {name.lower(): name for name in known}
    if nearest := get_close_matches(word.lower(), spellings, n=1):
        return f"Did you mean {spellings[nearest[0]]!r}?"
    names = [repr(name) for name in spellings.values()]
    return f"Choose from {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


def check_format(found: object, newest: int, what: str) -> None:
    """Refuse a stored format that this release cannot read."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{what} is damaged, or was not written by Umbel.")
    if found > newest:
        raise InputError(f"{what} has format {found}, and this Umbel reads up to {newest}. Upgrade Umbel.")
