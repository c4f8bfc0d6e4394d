"""How finely a vector is cut on a grid whose messages overlap."""

from dataclasses import replace

from ...protocol.cluster import ring
from ...protocol.cluster.messages import MAX_PARTS, Shape

# A part costs the server a message to each device, so it must be worth as much time on the wire.
_LEAST_BYTES, _LEAST_BYTES_A_DEVICE = 48 << 10, 2 << 10
# Losing a device while its tail travels costs its cluster the round, and not just its pod. So the tail is
# no more than a usual link carries during hop 2.
_TAIL_BYTES = 512 << 10


def in_pieces(shape: Shape) -> Shape:
    word = ring.word(shape.wide).itemsize
    parts = shape.vector_words * word // max(_LEAST_BYTES, shape.fleet * _LEAST_BYTES_A_DEVICE)
    if parts < 2:
        return shape
    return replace(
        shape, parts=min(parts, MAX_PARTS), tail_words=min(shape.vector_words, _TAIL_BYTES // word)
    )
