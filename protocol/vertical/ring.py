"""Fixed-point numbers modulo 2^64, as `numpy.uint64`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ProtocolError
from ..streams import Label, derive, words

Ring = NDArray[np.uint64]
Reals = NDArray[np.float64]

LIMIT_BITS = 56  # honest values stay below this, so a wrapped one stands out
_SHRINK_BITS = 30


def encode(values: NDArray[Any], scale: Any) -> Ring:
    return np.rint(values * scale).astype(np.int64).view(np.uint64)


def decode(values: Ring, scale: float) -> Reals:
    return values.view(np.int64) / scale


def lift(integers: NDArray[Any]) -> Ring:
    return integers.astype(np.int64).view(np.uint64)


def matmul(left: Ring, right: Ring) -> Ring:
    """`left @ right` in the ring. NumPy's own is several times slower than `einsum` on integers."""
    if right.shape[-1] == 1:
        return np.einsum("...ij,...j->...i", left, right[..., 0])[..., None]
    columns = np.ascontiguousarray(right.swapaxes(-1, -2))
    return np.einsum("...ij,...kj->...ik", np.ascontiguousarray(left), columns)


def gradient(inputs: Ring, errors: Ring) -> Ring:
    """`inputs' @ errors`: the sum over a batch's rows."""
    return matmul(inputs.swapaxes(-1, -2), errors)


def inner(left: Ring, right: Ring) -> Ring:
    """One inner product for each index of the first axis."""
    return np.einsum("ij,ij->i", left.reshape(len(left), -1), right.reshape(len(right), -1))


def with_column(values: Ring, constant: int) -> Ring:
    """A last column for the bias."""
    return np.hstack([values, np.full((len(values), 1), constant, np.uint64)])


def shrink(values: Ring, factor: float) -> Ring:
    """Signed `values` times a `factor` of at most 1, rounded down. Nothing overflows on the way."""
    signed, numerator = values.view(np.int64), round(factor * 2**_SHRINK_BITS)
    high, low = signed >> _SHRINK_BITS, signed & ((1 << _SHRINK_BITS) - 1)
    return (high * numerator + (low * numerator >> _SHRINK_BITS)).view(np.uint64)


def mask(secret: bytes, shape: tuple[int, ...], *labels: Label) -> Ring:
    """Uniform ring elements that everyone who knows `secret` can draw, for the use that `labels` name."""
    return words(derive(secret, *labels), shape)


def masks(secret: bytes, shapes: list[tuple[int, ...]], *labels: Label) -> list[Ring]:
    """Several masks from one stream."""
    return split(mask(secret, (sum(map(math.prod, shapes)),), *labels), shapes)


def join(arrays: list[Ring]) -> Ring:
    return np.concatenate([array.reshape(-1) for array in arrays])


def split(flat: Ring | bytes | None, shapes: list[tuple[int, ...]]) -> list[Ring]:
    """Undo `join`, also from its bytes, without a copy."""
    if flat is None or (len(flat) if isinstance(flat, bytes) else flat.nbytes) != 8 * sum(
        map(math.prod, shapes)
    ):
        raise ProtocolError("Shares of the wrong size arrived.")
    flat = np.frombuffer(flat, np.uint64)
    arrays, start = [], 0
    for shape in shapes:
        arrays.append(flat[start : (start := start + math.prod(shape))].reshape(shape))
    return arrays


def checked(array: NDArray[Any] | None, shape: tuple[int, ...]) -> Ring:
    """An array from a peer, once it is known to be ring elements of this shape."""
    if array is None or array.dtype != np.uint64 or array.shape != shape:
        raise ProtocolError("Shares of the wrong size arrived.")
    return array
