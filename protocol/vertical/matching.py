"""Private matching of ids: parties send keyed tags, sorted, and the server intersects without the key."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ..errors import ProtocolError
from .chain import Indices
from .ring import Ring

MAX_IDS = 15_000_000  # whose tags fit in one message


def tag_ids(key: bytes, ids: Sequence[str]) -> tuple[Ring, Indices]:
    """A 128-bit keyed BLAKE2s tag of each id, sorted, and the row that each tag came from."""
    keyed, digests = hashlib.blake2s(key=key, digest_size=16).copy, []
    for text in map(str.encode, ids):
        hasher = keyed()
        hasher.update(text)
        digests.append(hasher.digest())
    tags = np.frombuffer(b"".join(digests), np.uint64).reshape(-1, 2)
    rows = tags[:, 0].argsort()
    return tags.take(rows, axis=0), rows


def intersect(tags: Mapping[str, Ring]) -> dict[str, NDArray[np.bool_]]:
    """For each party, which of its tags everyone has."""
    for name, own in tags.items():
        if own.dtype != np.uint64 or own.shape[1:] != (2,) or (own[1:, 0] < own[:-1, 0]).any():
            raise ProtocolError(f"The id tags of {name!r} are malformed.")
    common = reduce(lambda kept, other: kept[_among(kept, other)], tags.values())
    return {name: _among(own, common) for name, own in tags.items()}


def _among(tags: Ring, others: Ring) -> NDArray[np.bool_]:
    if not len(others):
        return np.zeros(len(tags), bool)
    nearest = others.take(np.searchsorted(others[:, 0], tags[:, 0]), axis=0, mode="clip")
    return (nearest[:, 0] == tags[:, 0]) & (nearest[:, 1] == tags[:, 1])
