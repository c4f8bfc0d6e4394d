"""Convolutions and their gradients as matrix products, since XNNPACK's own need constant filters."""

from typing import Any

import numpy as np
import tensorflow as tf

from .arithmetic import matrix, pieces, product
from .graphs import is_constant
from .windows import Window

_FEW_CHANNELS = 8
_PART_ROWS = 384


def patches(window: Window, images: Any) -> Any:
    """A row for each position of the window, holding all that it sees there."""
    channels = images.shape[3]
    if channels >= _FEW_CHANNELS or len(window.offsets) == 1:
        return matrix(tf.concat(window.taps(images), 3))
    # Slicing would copy a few floats at a time; a convolution with a one-hot filter is quicker.
    picker = np.eye(len(window.offsets) * channels, dtype=np.float32).reshape(*window.size, channels, -1)
    return matrix(
        tf.nn.conv2d(window.padded(images), picker, window.strides, "VALID", dilations=window.dilations)
    )


def convolve(operator: Any, images: Any, filters: Any) -> Any:
    if is_constant(filters):
        return None
    window = Window(operator, images.shape, filters.shape[:2])
    return tf.reshape(product(patches(window, images), matrix(filters)), operator.outputs[0].shape)


def filter_gradient(operator: Any, images: Any, _: Any, upstream: Any) -> Any:
    shape = operator.outputs[0].shape
    window = Window(operator, images.shape, shape[:2])
    seen, rows = patches(window, images), images.shape[0]
    # In parts that stay in the cache while they are transposed.
    parts = max(
        n for n in range(1, rows + 1) if rows % n == 0 and (n == 1 or seen.shape[0] >= n * _PART_ROWS)
    )
    seen, upstream = (tf.reshape(values, [parts, -1, values.shape[-1]]) for values in (seen, upstream))
    return tf.reshape(tf.reduce_sum(tf.matmul(seen, upstream, transpose_a=True), 0), shape)


def image_gradient(operator: Any, _: Any, filters: Any, upstream: Any) -> Any:
    window = Window(operator, operator.outputs[0].shape, filters.shape[:2])
    taps = [
        tf.reshape(product(matrix(upstream), tap, transpose_right=True), [*upstream.shape[:3], -1])
        for tap in _by_tap(filters)
    ]
    return window.add_taps(taps)


def depthwise_filter_gradient(operator: Any, images: Any, _: Any, upstream: Any) -> Any:
    shape = operator.outputs[0].shape
    if (multiplier := shape[3]) > 1:
        images = tf.gather(images, np.arange(shape[2], dtype=np.int32).repeat(multiplier), axis=3)
    taps = Window(operator, images.shape, shape[:2]).taps(images)
    return tf.reshape(tf.concat([tf.reduce_sum(tap * upstream, [0, 1, 2]) for tap in taps], 0), shape)


def depthwise_image_gradient(operator: Any, _: Any, filters: Any, upstream: Any) -> Any:
    shape = operator.outputs[0].shape
    window = Window(operator, shape, filters.shape[:2])
    gradient = window.add_taps([upstream * tf.reshape(tap, [-1]) for tap in _by_tap(filters)])
    if (multiplier := filters.shape[3]) > 1:
        gradient = tf.reshape(tf.reduce_sum(tf.reshape(gradient, [-1, multiplier]), 1), shape)
    return gradient


def _by_tap(filters: Any) -> list[Any]:
    height, width, inputs, outputs = filters.shape
    taps = pieces(tf.reshape(filters, [-1]), [inputs * outputs] * (height * width))
    return [tf.reshape(tap, [inputs, outputs]) for tap in taps]
