"""Convolutions and their gradients as matrix products, since XNNPACK's own need constant filters."""

from typing import Any

import numpy as np
import tensorflow as tf

from .arithmetic import matrix, product
from .graphs import is_constant
from .windows import Window

_FEW_CHANNELS = 8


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
    return tf.reshape(product(patches(window, images), matrix(upstream), transpose_left=True), shape)


def image_gradient(operator: Any, _: Any, filters: Any, upstream: Any) -> Any:
    window = Window(operator, operator.outputs[0].shape, filters.shape[:2])
    taps = [
        tf.reshape(product(matrix(upstream), tap, transpose_right=True), [*upstream.shape[:3], -1])
        for tap in tf.split(matrix(filters), len(window.offsets))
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
    taps = tf.split(tf.reshape(filters, [-1]), len(window.offsets))
    gradient = window.add_taps([upstream * tap for tap in taps])
    if (multiplier := filters.shape[3]) > 1:
        gradient = tf.reshape(tf.reduce_sum(tf.reshape(gradient, [-1, multiplier]), 1), shape)
    return gradient
