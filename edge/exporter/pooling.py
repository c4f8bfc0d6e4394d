"""The gradients of pooling, and pooling in three dimensions."""

from functools import reduce
from typing import Any

import tensorflow as tf

from .arithmetic import not_zero
from .windows import Window, box, pad

_FEW_TAPS = 4


def maximum(operator: Any, images: Any) -> Any:
    """From the taps that the gradient needs anyway, which spares a copy of the images."""
    window = _window(operator, images.shape)
    if not window.tiles or len(window.offsets) > _FEW_TAPS:
        return None
    return tf.reshape(reduce(tf.maximum, _tile_taps(window, images)), operator.outputs[0].shape)


def max_gradient(operator: Any, images: Any, maxima: Any, upstream: Any) -> Any:
    window = _window(operator, images.shape)
    if not window.tiles:
        return window.add_taps(_to_first_maximum(window.taps(images, fill=-1e30), maxima, upstream))
    taps, wide = _tile_taps(window, images), window.size[1]
    parts = _to_first_maximum(taps, *(tf.reshape(values, taps[0].shape) for values in (maxima, upstream)))
    lines = [tf.concat(parts[start : start + wide], 3) for start in range(0, len(parts), wide)]
    return _untiled(window, tf.concat(lines, 1))


def average_gradient(operator: Any, _: Any, upstream: Any) -> Any:
    window = _window(operator, operator.outputs[0].shape)
    if window.tiles:
        (tall, wide), channels = window.size, window.shape[3]
        lines = tf.tile(tf.reshape(upstream / (tall * wide), [-1, channels]), [1, wide])
        return _untiled(
            window, tf.tile(tf.reshape(lines, [-1, window.counts[1] * wide * channels]), [1, tall])
        )
    with tf.init_scope():
        pixels = tf.add_n(window.taps(tf.ones([1, *window.shape[1:3], 1]))).numpy()
    return window.add_taps([upstream * (1 / pixels)] * len(window.offsets))


def pool_volume(operator: Any, volumes: Any) -> Any:
    """Pool each slice, then across the slices: LiteRT pools in two dimensions only."""
    pool = tf.nn.max_pool2d if operator.type == "MaxPool3D" else tf.nn.avg_pool2d
    size, strides = operator.get_attr("ksize"), operator.get_attr("strides")
    padding = operator.get_attr("padding").decode()
    _, depth, height, width, channels = volumes.shape
    slices: Any = pool(tf.reshape(volumes, [-1, height, width, channels]), size[2:4], strides[2:4], padding)
    stacks = tf.reshape(slices, [-1, depth, slices.shape[1] * slices.shape[2], channels])
    pooled = pool(stacks, [size[1], 1], [strides[1], 1], padding)
    return tf.reshape(pooled, [-1, *operator.outputs[0].shape[1:]])


def _window(operator: Any, shape: Any) -> Window:
    return Window(operator, shape, operator.get_attr("ksize")[1:3])


def _tile_taps(window: Window, images: Any) -> list[Any]:
    """The taps of windows that lie side by side, which need no strides."""
    (tall, wide), (down, across), (rows, height, width, channels) = window.size, window.counts, window.shape
    images = pad(images, [[0, down * tall - height], [0, across * wide - width]])
    tiles = tf.reshape(images, [-1, tall, across, wide * channels])
    return [
        box(tiles, [0, i, 0, j * channels], [rows * down, 1, across, channels]) for i, j in window.offsets
    ]


def _untiled(window: Window, tiles: Any) -> Any:
    """As images again, with zeros where no window reaches."""
    (tall, wide), (down, across), (rows, height, width, channels) = window.size, window.counts, window.shape
    images = tf.reshape(tiles, [rows, down * tall, across * wide, channels])
    return pad(images, [[0, height - down * tall], [0, width - across * wide]])


def _to_first_maximum(taps: list[Any], maxima: Any, upstream: Any) -> list[Any]:
    """Each tap's part of the gradient. Ties are common in flat images, and TensorFlow picks the first."""
    parts = []
    for tap in taps[:-1]:
        passed_on = upstream * not_zero(maxima - tap)
        parts.append(upstream - passed_on)
        upstream = passed_on
    return [*parts, upstream]
