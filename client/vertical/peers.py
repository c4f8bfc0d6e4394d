"""A party's secrets with the other parties and the server, and the letters it sends through the server."""

from collections.abc import Iterable

import numpy as np

from ...protocol.errors import ProtocolError
from ...protocol.keys import Card, Keyring
from ...protocol.sealing import Sealed, seal, unseal
from ...protocol.streams import Label, as_bytes
from ...protocol.vertical import ring
from ...protocol.vertical.job import VerticalJob
from ...protocol.vertical.messages import Letters
from ...protocol.vertical.ring import Ring


class Peers:
    def __init__(self, job: VerticalJob, keyring: Keyring, cards: list[Card], server_key: bytes) -> None:
        if [card.name for card in cards] != job.parties or keyring.card not in cards:
            raise ProtocolError("The server introduced other parties than the job names.")
        self.name, self.parties = keyring.card.name, job.parties
        self.others = [name for name in job.parties if name != self.name]
        self.server = keyring.with_server(server_key)
        self._keyring, self._helper = keyring, job.helper
        self._cards = {card.name: card for card in cards}
        self._secrets = {name: keyring.pair(self._cards[name]) for name in self.others}

    def seal(self, to: str, content: bytes | Ring, *labels: Label) -> Sealed:
        data = content if isinstance(content, bytes) else as_bytes(content)
        return seal(self._keyring, self._cards[to], data, *labels)

    def seal_for_all(self, content: bytes, *labels: Label) -> Letters:
        return {name: self.seal(name, content, *labels) for name in self.others}

    def open(self, sender: str, letter: Sealed | None, *labels: Label) -> bytes:
        if letter is None:
            raise ProtocolError(f"A letter from {sender!r} is missing.")
        return unseal(self._keyring, self._cards[sender], letter, *labels)

    def open_all(self, letters: Letters, *labels: Label) -> dict[str, bytes]:
        return {name: self.open(name, letters.get(name), *labels) for name in self.others}

    def mask(self, other: str, shape: tuple[int, ...], *labels: Label) -> Ring:
        """A mask that this party and `other` can draw, and the server cannot."""
        return ring.mask(self._secrets[other], shape, *labels)

    def zero(self, among: Iterable[str], shape: tuple[int, ...], *labels: Label) -> Ring:
        """This party's part of a sharing of zero. The helper takes away what each of the others adds."""
        if self.name != self._helper:
            return self.mask(self._helper, shape, "zero", *labels)
        total = np.zeros(shape, np.uint64)
        for other in among:
            if other != self.name:
                total -= self.mask(other, shape, "zero", *labels)
        return total
