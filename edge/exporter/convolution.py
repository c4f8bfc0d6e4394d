"""Convolutions and their gradients as matrix products, since XNNPACK's own need constant filters."""

from math import prod
from typing import Any

import numpy as np
import tensorflow as tf

from .arithmetic import matrix, pieces, product
from .graphs import is_constant
from .windows import Window

_FEW_CHANNELS = 8
_PART_ROWS = 384


def patches(window: Window, images: Any) -> Any:
    """A stack of matrices, with a row for each position of the window, holding all that it sees there.

    Each matrix stays in the cache while the filter's gradient transposes it. The forward product takes the
    same shape, because XNNPACK would copy to give it another.
    """
    rows, channels, taps = images.shape[0], images.shape[3], len(window.offsets)
    if taps == 1:
        seen = window.taps(images)[0]
    elif channels >= _FEW_CHANNELS:
        seen = window.gathered(images)
    else:
        # Gathering would copy a few floats at a time; a convolution with a one-hot filter is quicker.
        picker = np.eye(taps * channels, dtype=np.float32).reshape(*window.size, channels, -1)
        seen = tf.nn.conv2d(
            window.padded(images), picker, window.strides, "VALID", dilations=window.dilations
        )
    most = max(1, min(rows, rows * prod(window.counts) // _PART_ROWS))
    parts = max(count for count in range(1, most + 1) if rows % count == 0)
    return tf.reshape(seen, [parts, -1, taps * channels])


def convolve(operator: Any, images: Any, filters: Any) -> Any:
    if is_constant(filters):
        return None
    window = Window(operator, images.shape, filters.shape[:2])
    return tf.reshape(_filtered(window, images, filters), operator.outputs[0].shape)


def filter_gradient(operator: Any, images: Any, _: Any, upstream: Any) -> Any:
    shape = operator.outputs[0].shape
    seen = patches(Window(operator, images.shape, shape[:2]), images)
    upstream = tf.reshape(upstream, [*seen.shape[:2], -1])
    return tf.reshape(tf.reduce_sum(tf.matmul(seen, upstream, transpose_a=True), 0), shape)


def image_gradient(operator: Any, _: Any, filters: Any, upstream: Any) -> Any:
    window = Window(operator, operator.outputs[0].shape, filters.shape[:2])
    if window.counts == window.shape[1:3]:  # Otherwise this would multiply many zeros.
        turned = tf.transpose(_turned(filters), [0, 1, 3, 2])
        return tf.reshape(_filtered(*window.reversed(upstream), turned), window.shape)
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
    window, upstream = Window(operator, shape, filters.shape[:2]).reversed(upstream)
    turned = tf.reshape(_turned(filters), [*filters.shape[:2], -1, 1])
    gradient = tf.nn.depthwise_conv2d(upstream, turned, [1] * 4, "VALID", dilations=window.dilations)
    if (multiplier := filters.shape[3]) > 1:
        gradient = tf.reshape(tf.reduce_sum(tf.reshape(gradient, [-1, multiplier]), 1), shape)
    return gradient


def _filtered(window: Window, images: Any, filters: Any) -> Any:
    return tf.matmul(patches(window, images), tf.reshape(filters, [1, -1, filters.shape[3]]))


def _turned(filters: Any) -> Any:
    return tf.reverse(tf.reverse(filters, [0]), [1])


def _by_tap(filters: Any) -> list[Any]:
    height, width, inputs, outputs = filters.shape
    taps = pieces(tf.reshape(filters, [-1]), [inputs * outputs] * (height * width))
    return [tf.reshape(tap, [inputs, outputs]) for tap in taps]
