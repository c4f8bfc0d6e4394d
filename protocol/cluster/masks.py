"""Masks: ChaCha20 streams that are added to a vector or taken from it.

Each contributor adds a self-mask, and for each other contributor of its cluster a pair mask that one of
the two adds and the other subtracts. In a sum, pair masks cancel, and a centre removes the rest.
"""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..keys import Card, Keyring
from ..primitives import Keystream
from ..streams import as_bytes, derive
from .ring import Words

_CHUNK_BYTES = 1 << 17  # stays in a core's cache while every mask passes over it


@dataclass(frozen=True)
class Mask:
    seed: bytes
    adds: bool = True

    def __neg__(self) -> "Mask":
        return Mask(self.seed, not self.adds)


def pair_masks(
    keyring: Keyring, contributors: Sequence[Card], serial: int, round: int, but: Container[str] = ()
) -> list[Mask]:
    """This device's mask for each other contributor. The pair's secret is fresh for each run and attempt."""
    own, everyone = keyring.card, b"".join(card.tag for card in contributors)
    return [
        Mask(derive(keyring.pair(peer), "mask", serial, round, everyone), own.name < peer.name)
        for peer in contributors
        if peer.name != own.name and peer.name not in but
    ]


def apply(masks: Iterable[Mask], *arrays: Words) -> None:
    """Lay each mask over the arrays, one after the other, in place."""
    streams = [(Keystream(mask.seed), np.add if mask.adds else np.subtract) for mask in masks]
    for array in arrays:
        step = _CHUNK_BYTES // array.itemsize
        scratch = np.empty(min(step, array.size), array.dtype)
        for start in range(0, array.size, step):
            part = array[start : start + step]
            noise = scratch[: part.size]
            noise_bytes = as_bytes(noise)
            for stream, combine in streams:
                stream.fill(noise_bytes)
                combine(part, noise, out=part)
