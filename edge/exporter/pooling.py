"""The gradients of pooling, and pooling in three dimensions."""

from typing import Any

import tensorflow as tf

from .arithmetic import above_zero
from .windows import Window, box, pad


def max_gradient(operator: Any, images: Any, maxima: Any, upstream: Any) -> Any:
    window = Window(operator, images.shape, operator.get_attr("ksize")[1:3])
    if not window.tiles:
        return window.add_taps(_to_first_maximum(window.taps(images, fill=-1e30), maxima, upstream))
    (tall, wide), (down, across), (rows, height, width, channels) = window.size, window.counts, window.shape
    unseen = height - down * tall, width - across * wide
    tiles = tf.reshape(pad(images, [[0, -extra] for extra in unseen]), [-1, tall, across, wide * channels])
    shape = [rows * down, 1, across, channels]
    taps = [box(tiles, [0, i, 0, j * channels], shape) for i, j in window.offsets]
    parts = _to_first_maximum(taps, tf.reshape(maxima, shape), tf.reshape(upstream, shape))
    tiles = tf.concat([tf.concat(parts[i * wide : (i + 1) * wide], 3) for i in range(tall)], 1)
    return pad(
        tf.reshape(tiles, [rows, down * tall, across * wide, channels]), [[0, extra] for extra in unseen]
    )


def average_gradient(operator: Any, _: Any, upstream: Any) -> Any:
    window = Window(operator, operator.outputs[0].shape, operator.get_attr("ksize")[1:3])
    with tf.init_scope():
        pixels = tf.add_n(window.taps(tf.ones([1, *window.shape[1:3], 1]))).numpy()
    return window.add_taps([upstream * (1 / pixels)] * len(window.offsets))


def pool_volume(operator: Any, volumes: Any) -> Any:
    """Pool each slice, then across the slices: LiteRT pools in two dimensions only."""
    pool = tf.nn.max_pool2d if operator.type == "MaxPool3D" else tf.nn.avg_pool2d
    size, strides = operator.get_attr("ksize"), operator.get_attr("strides")
    padding = operator.get_attr("padding").decode()
    _, depth, height, width, channels = volumes.shape
    slices = pool(tf.reshape(volumes, [-1, height, width, channels]), size[2:4], strides[2:4], padding)
    stacks = tf.reshape(slices, [-1, depth, slices.shape[1] * slices.shape[2], channels])
    pooled = pool(stacks, [size[1], 1], [strides[1], 1], padding)
    return tf.reshape(pooled, [-1, *operator.outputs[0].shape[1:]])


def _to_first_maximum(taps: list[Any], maxima: Any, upstream: Any) -> list[Any]:
    """Each tap's part of the gradient. Ties are common in flat images, and TensorFlow picks the first."""
    parts = []
    for tap in taps[:-1]:
        passed_on = upstream * above_zero(maxima - tap)
        parts.append(upstream - passed_on)
        upstream = passed_on
    return [*parts, upstream]
