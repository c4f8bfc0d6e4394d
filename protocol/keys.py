"""Who a device is, and the secret that it shares with each peer.

A device has a lasting key, and a session key that is fresh for every attempt at a run. Its `Card` shows
both under a tag that only holders of the invite can make, so the server, which relays cards, cannot
swap a key. A pair's secret mixes the exchange of the session keys with that of the lasting keys.
"""

import hmac
from dataclasses import dataclass

from .errors import InputError, ProtocolError
from .primitives import PrivateKey
from .streams import derive, extract

MAX_NAME = 64
_CACHED_PAIRS = 256


@dataclass(frozen=True)
class Card:
    name: str
    lasting: bytes
    session: bytes
    tag: bytes


def check_name(name: str) -> str:
    """Names are shown to operators, so they are short and printable."""
    if not 0 < len(name) <= MAX_NAME or not name.isprintable() or name != name.strip():
        raise InputError(
            f"{name[: MAX_NAME + 1]!r} cannot be a name: use 1 to {MAX_NAME} printable characters, "
            "with no space at either end."
        )
    return name


class Keyring:
    """One device's keys for one attempt."""

    def __init__(
        self, name: str, lasting: bytes, session: bytes, fleet_secret: bytes, attempt: bytes
    ) -> None:
        self._lasting, self._session = PrivateKey(lasting), PrivateKey(session)
        self._vouching = derive(fleet_secret, "card", attempt)
        self._pairs: dict[Card, bytes] = {}
        keys = self._lasting.public, self._session.public
        self.card = Card(name, *keys, derive(self._vouching, name, *keys))

    def pair(self, peer: Card) -> bytes:
        """The secret that only this device and `peer` know. Refuses a card that the fleet did not make."""
        if peer in self._pairs:
            return self._pairs[peer]
        if not hmac.compare_digest(peer.tag, derive(self._vouching, peer.name, peer.lasting, peer.session)):
            raise ProtocolError(
                f"The key given for {peer.name!r} was not made with this invite: "
                "the server swapped it, or that device belongs to another federation."
            )
        try:
            shared = self._session.exchange(peer.session) + self._lasting.exchange(peer.lasting)
        except ValueError as error:
            raise ProtocolError(f"The key of {peer.name!r} is unusable.") from error
        if len(self._pairs) >= _CACHED_PAIRS:
            self._pairs.clear()
        self._pairs[peer] = derive(extract(shared), "pair", *sorted([self.card.tag, peer.tag]))
        return self._pairs[peer]

    def with_server(self, public: bytes) -> bytes:
        """The secret shared with the server, whose key arrives over its own authenticated connection."""
        return server_secret(self._session, public)


def server_secret(own: PrivateKey, other: bytes) -> bytes:
    """What the server's key and a device's session key agree on, from either side."""
    try:
        return derive(extract(own.exchange(other)), "server", *sorted([own.public, other]))
    except ValueError as error:
        raise ProtocolError("An unusable key arrived.") from error
