"""Building blocks that XNNPACK runs. One operator that it refuses splits the graph and costs copies."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import tensorflow as tf


def above_zero(values: Any) -> Any:
    """1 where a value is positive, else 0. XNNPACK takes no comparison, cast or select."""
    return not_zero(tf.maximum(values, 0.0))


def not_zero(values: Any) -> Any:
    """The same in one pass fewer, for values that cannot be negative."""
    return tf.minimum(values * 3e38, 1.0)


def one_hot(labels: Any, classes: int) -> Any:
    distance = tf.abs(tf.expand_dims(labels, 1) - np.arange(classes, dtype=np.float32))
    return 1 - tf.minimum(distance, 1.0)


def product(left: Any, right: Any, transpose_left: bool = False, transpose_right: bool = False) -> Any:
    """A matrix product that stays BATCH_MATMUL: XNNPACK refuses FULLY_CONNECTED with changing weights."""
    left, right = tf.expand_dims(left, 0), tf.expand_dims(right, 0)
    return tf.squeeze(tf.matmul(left, right, transpose_left, transpose_right), 0)


def pieces(vector: Any, sizes: Sequence[int]) -> list[Any]:
    """Like tf.split, which XNNPACK refuses."""
    return [
        tf.slice(vector, [start], [size]) for start, size in zip(accumulate([0, *sizes]), sizes, strict=False)
    ]


def matrix(values: Any) -> Any:
    return tf.reshape(values, [-1, values.shape[-1]])
