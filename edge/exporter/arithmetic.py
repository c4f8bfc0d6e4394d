"""Building blocks that XNNPACK runs. One operator that it refuses splits the graph and costs copies."""

from typing import Any

import tensorflow as tf


def above_zero(values: Any) -> Any:
    """1 where a value is positive, else 0. XNNPACK takes no comparison, cast or select."""
    return tf.minimum(tf.maximum(values * 3e38, 0.0), 1.0)


def product(left: Any, right: Any, transpose_left: bool = False, transpose_right: bool = False) -> Any:
    """A matrix product that stays BATCH_MATMUL: XNNPACK refuses FULLY_CONNECTED with changing weights."""
    left, right = tf.expand_dims(left, 0), tf.expand_dims(right, 0)
    return tf.squeeze(tf.matmul(left, right, transpose_left, transpose_right), 0)


def matrix(values: Any) -> Any:
    return tf.reshape(values, [-1, values.shape[-1]])
