"""The geometry that convolution and pooling share, on images of shape (rows, height, width, channels)."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from itertools import product
from math import prod
from typing import Any

import numpy as np
import tensorflow as tf


class Window:
    """A window of `size` sliding over images of `shape`, with the strides and padding of `operator`.

    A tap is what one position of the window sees as it slides: an image the size of the output.
    """

    def __init__(self, operator: Any, shape: Sequence[int], size: Sequence[int]) -> None:
        self.shape, self.size = list(shape), list(size)
        self.strides = operator.get_attr("strides")[1:3]
        self.dilations = operator.get_attr("dilations")[1:3] if "Conv" in operator.type else [1, 1]
        self.counts, self.padding = [], []
        for length, taps, stride, dilation in zip(
            self.shape[1:3], size, self.strides, self.dilations, strict=True
        ):
            span = (taps - 1) * dilation + 1
            last_start = length - 1 if operator.get_attr("padding") == b"SAME" else length - span
            missing = max(last_start // stride * stride + span - length, 0)
            self.counts.append(last_start // stride + 1)
            self.padding.append([missing // 2, missing - missing // 2])
        offsets = ([tap * gap for tap in range(taps)] for taps, gap in zip(size, self.dilations, strict=True))
        self.offsets = list(product(*offsets))

    @property
    def tiles(self) -> bool:
        """Whether the windows lie side by side, without overlap or padding."""
        return self.size == self.strides and self.padding == [[0, 0], [0, 0]]

    def padded(self, images: Any, fill: float = 0.0) -> Any:
        return pad(images, self.padding, fill)

    def taps(self, images: Any, fill: float = 0.0) -> list[Any]:
        images = self.padded(images, fill)
        spans = [(count - 1) * stride + 1 for count, stride in zip(self.counts, self.strides, strict=True)]
        size = [images.shape[0], *spans, images.shape[3]]
        taps = [box(images, [0, top, left, 0], size) for top, left in self.offsets]
        if self.strides == [1, 1]:
            return taps
        # XNNPACK refuses a strided slice, and takes a one-pixel depthwise convolution with the same effect.
        ones = tf.ones([1, 1, images.shape[3], 1])
        if self.strides[0] == self.strides[1] or min(spans) == 1:
            stride = max(
                stride for stride, span in zip(self.strides, spans, strict=True) if span == max(spans)
            )
            return [tf.nn.depthwise_conv2d(tap, ones, [1, stride, stride, 1], "VALID") for tap in taps]
        return [tap[:, :: self.strides[0], :: self.strides[1]] for tap in taps]

    def gathered(self, images: Any) -> Any:
        """Each position's pixels, one after another. One gather copies half as much as joining the taps."""
        images = self.padded(images)
        rows, _, width, channels = images.shape
        tops, lefts = (np.arange(n) * stride for n, stride in zip(self.counts, self.strides, strict=True))
        pixels = np.add.outer(np.add.outer(tops * width, lefts), np.dot(self.offsets, [width, 1]))
        return tf.gather(tf.reshape(images, [rows, -1, channels]), pixels.ravel().astype(np.int32), axis=1)

    def reversed(self, outputs: Any) -> tuple["Window", Any]:
        """A window and images in which it sees, last tap first, the `outputs` that each pixel is part of."""
        outputs = spread(outputs, self.strides)
        sides = zip(self.shape[1:3], outputs.shape[1:3], self.offsets[-1], self.padding, strict=True)
        outputs = pad(
            outputs, [[last - lead, length + lead - have] for length, have, last, (lead, _) in sides]
        )
        back = copy(self)
        back.shape, back.counts = list(outputs.shape), self.shape[1:3]
        back.strides, back.padding = [1, 1], [[0, 0], [0, 0]]
        return back, outputs

    def add_taps(self, taps: Sequence[Any]) -> Any:
        """The transpose of `taps`: each value goes back to the pixel that it would be taken from."""
        height, width = (
            length + sum(extra) for length, extra in zip(self.shape[1:3], self.padding, strict=True)
        )
        # Taps that lie whole strides apart meet the same pixels, and are added before they are spread.
        phases = defaultdict(list)
        for offset, tap in zip(self.offsets, taps, strict=True):
            start, phase = zip(*map(divmod, offset, self.strides), strict=True)
            phases[phase].append((start, tap))
        spaced = [(phase, spread(_overlay(parts), self.strides)) for phase, parts in phases.items()]
        total = _overlay(spaced, (height, width))
        return pad(total, [[-before, -after] for before, after in self.padding])


def _overlay(placed: list[tuple[Sequence[int], Any]], least: Sequence[int] = (0, 0)) -> Any:
    """The sum of images, each given with the place of its top left corner."""
    ends = [np.add(start, list(images.shape[1:3])) for start, images in placed]
    size, total = np.vstack([least, *ends]).max(0), None
    for (start, images), end in zip(placed, ends, strict=True):
        images = pad(images, np.transpose([start, size - end]).tolist())
        total = images if total is None else total + images
    return total


def pad(images: Any, padding: Sequence[Sequence[int]], fill: float = 0.0) -> Any:
    """Add to the height and width, before and after; a negative amount crops."""
    (top, bottom), (left, right) = ([max(-amount, 0) for amount in pair] for pair in padding)
    rows, height, width, channels = images.shape
    images = box(images, [0, top, left, 0], [rows, height - top - bottom, width - left - right, channels])
    (top, bottom), (left, right) = ([max(amount, 0) for amount in pair] for pair in padding)
    if not (top or bottom or left or right):
        return images
    # With width and channels as one axis, XNNPACK pads a line at a time instead of a pixel.
    lines = tf.reshape(images, [rows, images.shape[1], -1])
    lines = tf.pad(lines, [[0, 0], [top, bottom], [left * channels, right * channels]], constant_values=fill)
    return tf.reshape(lines, [rows, lines.shape[1], -1, channels])


def box(values: Any, begin: list[int], size: list[int]) -> Any:
    return values if values.shape == size else tf.slice(values, begin, size)


def spread(images: Any, strides: Sequence[int]) -> Any:
    """Put zeros between the pixels, so that they lie `strides` apart."""
    for axis, stride in enumerate(strides, 1):
        if stride > 1:
            shape = list(images.shape)
            spaced = tf.pad(
                tf.reshape(images, [-1, 1, prod(shape[axis + 1 :])]), [[0, 0], [0, stride - 1], [0, 0]]
            )
            shape[axis] *= stride
            images = tf.reshape(spaced, shape)
    return pad(images, [[0, 1 - stride] for stride in strides])
