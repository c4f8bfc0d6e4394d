"""What one device sends another through the server, readable by the addressees alone."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace

from . import primitives
from .errors import ProtocolError
from .keys import Card, Keyring
from .streams import Label, derive

_ONCE = bytes(12)  # the nonce of a key that seals a single message


@dataclass(frozen=True)
class Sealed:
    nonce: bytes
    body: bytes


def seal(keyring: Keyring, to: Card, data: bytes | memoryview, *labels: Label) -> Sealed:
    """Seal `data` for one peer. It opens only under the same labels, and only in this direction."""
    nonce = os.urandom(12)
    key = derive(keyring.pair(to), "seal", keyring.card.name, *labels)
    return Sealed(nonce, primitives.encrypt(key, nonce, data))


def unseal(keyring: Keyring, sender: Card, sealed: Sealed, *labels: Label) -> bytes:
    key = derive(keyring.pair(sender), "seal", sender.name, *labels)
    return _decrypt(key, sealed.nonce, sealed.body, sender)


@dataclass(frozen=True)
class Parcel:
    """A body sealed once, and its key sealed for each addressee."""

    sender: Card
    body: bytes
    keys: dict[str, Sealed]

    def only_for(self, name: str) -> "Parcel":
        return replace(self, keys={name: self.keys[name]})


def wrap(keyring: Keyring, to: Iterable[Card], data: bytes | memoryview, *labels: Label) -> Parcel:
    key = os.urandom(32)
    keys = {card.name: seal(keyring, card, key, *labels) for card in to}
    return Parcel(keyring.card, primitives.encrypt(key, _ONCE, data), keys)


def unwrap(keyring: Keyring, parcel: Parcel, *labels: Label) -> bytes:
    if keyring.card.name not in parcel.keys:
        raise ProtocolError(f"A parcel from {parcel.sender.name!r} is addressed to someone else.")
    key = unseal(keyring, parcel.sender, parcel.keys[keyring.card.name], *labels)
    return _decrypt(key, _ONCE, parcel.body, parcel.sender)


def _decrypt(key: bytes, nonce: bytes, body: bytes, sender: Card) -> bytes:
    try:
        return primitives.decrypt(key, nonce, body)
    except ValueError as error:
        raise ProtocolError(
            f"A message from {sender.name!r} was altered on its way, or belongs to another step."
        ) from error
