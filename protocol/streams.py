"""Keys and random words, each derived from a secret and bound to one purpose by its labels."""

import hmac
from typing import Any

import msgpack
import numpy as np
from numpy.typing import DTypeLike, NDArray

from .primitives import Keystream

Label = str | int | bytes


def extract(material: bytes) -> bytes:
    """A uniform key from a Diffie-Hellman result or other secret (HKDF-Extract, SHA-256)."""
    return hmac.digest(b"umbel 1", material, "sha256")


def derive(key: bytes, *labels: Label) -> bytes:
    """A 32-byte key for one purpose (one block of HKDF-Expand). It is one-way in `key`."""
    return hmac.digest(key, msgpack.packb(labels) + b"\x01", "sha256")  # pyright: ignore[reportOptionalOperand]


def words(seed: bytes, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> NDArray[Any]:
    """Uniform unsigned integers: the start of the ChaCha20 stream of `seed`."""
    out = np.empty(shape, dtype)
    Keystream(seed).fill(as_bytes(out))
    return out


def as_bytes(array: NDArray[Any]) -> memoryview:
    """The bytes of a contiguous array, without a copy."""
    return array.reshape(-1).view(np.uint8).data
