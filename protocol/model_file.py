"""The file that `umbel export` writes, read with NumPy alone.

    root offset, "TFL3" | stamp | the gradient graph's flatbuffer | Contents | the .keras archive

A flatbuffer's offsets are relative and it ignores what follows it, so the whole is a valid .tflite. The
archive comes last so that devices can be sent the file without it.
"""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from . import codec
from .errors import InputError, ProtocolError, check_format

FORMAT = 1
LOSSES = ("categorical", "binary", "mse")

_MAGIC = b"UmbelMdl"
# Magic, format, end of the graph, end of the contents, end of the archive, CRC-32 of graph and contents.
# Its length is a multiple of 16, which keeps the flatbuffer's constants aligned.
_STAMP = struct.Struct("<8sIQQQI8x")
_BODY = 8 + _STAMP.size


@dataclass(frozen=True)
class Piece:
    """A stretch of the inference model: fixed bytes, then an array that is stored elsewhere.

    The array starts at `start` in the weight vector or, if it is `frozen`, in the gradient graph's bytes.
    """

    before: bytes
    frozen: bool
    start: int
    shape: list[int]
    axes: list[int]


@dataclass(frozen=True)
class Contents:
    input_shape: list[int]
    input_dtype: str
    input_limit: int | None
    outputs: int
    loss: str
    logits: bool
    batch_size: int
    noise: int
    shapes: list[list[int]]
    trainable: int
    initial: np.ndarray
    inference: list[Piece]


def assemble(graph: bytes, contents: Contents, archive: bytes) -> bytes:
    packed = codec.pack(contents)
    ends = accumulate([_STAMP.size + len(graph), len(packed), len(archive)])
    stamp = _STAMP.pack(_MAGIC, FORMAT, *ends, zlib.crc32(packed, zlib.crc32(graph[8:])))
    root = int.from_bytes(graph[:4], "little") + _STAMP.size
    return b"".join([root.to_bytes(4, "little"), graph[4:8], stamp, graph[8:], packed, archive])


class ModelFile:
    """A model that devices can train. `name` is what errors call it.

    Its weights are one flat float32 vector: `trainable` values, then moving state such as batch-norm
    statistics. Frozen layers are constants in the file and have no part in the vector.
    """

    def __init__(self, content: bytes, name: str = "the model") -> None:
        self.content = bytes(content)
        self.name = name
        graph_end, self._contents_end = _sections(self.content, name)
        self._graph = np.frombuffer(self.content, np.uint8)[_STAMP.size : graph_end]
        try:
            contents = codec.unpack(Contents, self.content[graph_end : self._contents_end])
        except ProtocolError as error:
            raise _damaged(name) from error
        if not _consistent(contents, self._graph.size):
            raise _damaged(name)
        self.input_shape = tuple(contents.input_shape)
        self.input_dtype = contents.input_dtype
        self.input_limit = contents.input_limit
        self.outputs = contents.outputs
        self.loss = contents.loss
        self.logits = contents.logits
        self.batch_size = contents.batch_size
        self.noise = contents.noise  # How many uniform random numbers a training batch uses.
        self.shapes = [tuple(shape) for shape in contents.shapes]
        self.trainable = contents.trainable
        self.initial = contents.initial
        self._pieces = contents.inference

    def arrays(self, vector: np.ndarray) -> list[np.ndarray]:
        """Views of `vector`, one for each of the model's variables."""
        vector = self.checked(vector)
        spans = pairwise(accumulate(map(prod, self.shapes), initial=0))
        return [vector[a:b].reshape(shape) for (a, b), shape in zip(spans, self.shapes, strict=True)]

    def vector(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        shapes = [np.shape(array) for array in arrays]
        if shapes != self.shapes:
            raise InputError(f"The weights have shapes {shapes}, and {self.name} has {self.shapes}.")
        return np.concatenate([np.ravel(array) for array in arrays], dtype=np.float32)

    def checked(self, vector: np.ndarray) -> np.ndarray:
        """`vector` as float32, provided that it has this model's length."""
        vector = np.asarray(vector, np.float32)
        if vector.shape != self.initial.shape:
            raise InputError(
                f"The weights have shape {vector.shape}, and {self.name} has {self.initial.shape}."
            )
        return vector

    def inference(self, vector: np.ndarray) -> bytes:
        """An ordinary .tflite with one input and one output, and these weights as constants."""
        vector = self.checked(vector)
        parts = []
        for piece in self._pieces:
            values = (self._graph if piece.frozen else vector)[piece.start : piece.start + prod(piece.shape)]
            parts += [piece.before, np.ascontiguousarray(values.reshape(piece.shape).transpose(piece.axes))]
        return b"".join(parts)

    def for_devices(self) -> bytes:
        """The file without the archive, which only serves to rebuild a .keras."""
        *start, contents_end, _, checksum = _STAMP.unpack_from(self.content, 8)
        stamp = _STAMP.pack(*start, contents_end, contents_end, checksum)
        return self.content[:8] + stamp + self.content[_BODY:contents_end]

    @property
    def archive(self) -> bytes:
        """What `umbel.edge.to_keras` needs; empty in a device's copy."""
        return self.content[self._contents_end :]


def _sections(content: bytes, name: str) -> tuple[int, int]:
    """Where the graph and the contents end, once the stamp vouches for them."""
    if content[4:8] != b"TFL3":
        raise InputError(f"{name} is not a model from `umbel export`.")
    if len(content) < _BODY:
        raise _damaged(name)
    magic, version, graph_end, contents_end, archive_end, checksum = _STAMP.unpack_from(content, 8)
    if magic != _MAGIC:
        raise InputError(
            f"{name} is a .tflite for inference, which cannot be trained. "
            "Make one that can from the Keras model, with `umbel export MODEL.keras --out FILE`."
        )
    check_format(version, FORMAT, name)
    if len(content) < archive_end:
        raise InputError(f"{name} is cut short, at {len(content):,} bytes. Copy it again.")
    intact = (
        len(content) == archive_end
        and _BODY < graph_end < contents_end <= len(content)
        and zlib.crc32(memoryview(content)[_BODY:contents_end]) == checksum
    )
    if not intact:
        raise _damaged(name)
    return graph_end, contents_end


def _consistent(contents: Contents, graph_bytes: int) -> bool:
    sizes = [contents.outputs, contents.batch_size, *contents.input_shape]
    sizes += [size for shape in contents.shapes for size in shape]
    weights = contents.initial.size
    return (
        contents.loss in LOSSES
        and contents.input_dtype in ("float32", "int32")
        and min(sizes) > 0
        and contents.noise >= 0
        and contents.initial.dtype == np.float32
        and contents.initial.shape == (sum(map(prod, contents.shapes)),)
        and 0 < contents.trainable <= weights
        and all(_fits(piece, graph_bytes if piece.frozen else weights) for piece in contents.inference)
    )


def _fits(piece: Piece, available: int) -> bool:
    return (
        min([piece.start, *piece.shape]) >= 0
        and piece.start + prod(piece.shape) <= available
        and sorted(piece.axes) == list(range(len(piece.shape)))
    )


def _damaged(name: str) -> InputError:
    return InputError(f"{name} is damaged. Copy it again, or make it anew with `umbel export`.")
