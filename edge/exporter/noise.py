"""Randomness as an input: LiteRT's graphs are stateless, and a seeded run must repeat."""

from math import pi
from typing import Any

import tensorflow as tf

from .arithmetic import above_zero, pieces
from .graphs import Traced

_UNIFORM, _NORMAL = "StatelessRandomUniformV2", "StatelessRandomNormalV2"
_DRAWS = {_UNIFORM: 1, _NORMAL: 2}


def feed_noise(traced: Traced) -> int:
    """Replace the random operators with parts of a new, last input of uniform numbers; return its length."""
    random = [operator for operator in traced.operators() if operator.type in _DRAWS]
    if not random:
        return 0
    sizes = [_DRAWS[operator.type] * operator.outputs[0].shape.num_elements() for operator in random]
    with traced.graph.as_default():
        noise = tf.compat.v1.placeholder(tf.float32, [sum(sizes)], "noise")
        parts = dict(zip(random, pieces(noise, sizes), strict=True))
    traced.inputs.append(noise)

    def uniform(operator: Any, *_: Any) -> Any:
        return tf.reshape(parts[operator], operator.outputs[0].shape)

    def normal(operator: Any, *_: Any) -> Any:
        radius, angle = tf.split(parts[operator], 2)  # Box-Muller
        values = tf.sqrt(-2 * tf.math.log(1 - radius)) * tf.cos(2 * pi * angle)
        return tf.reshape(values, operator.outputs[0].shape)

    traced.rewrite({_UNIFORM: uniform, _NORMAL: normal})
    return sum(sizes)


def drop(_: Any, kept: Any, values: Any, dropped: Any) -> Any:
    """Dropout's select, and its gradient's, as a product. Other selects may be there to hide a NaN."""
    if kept.op.type != "GreaterEqual" or "/stateless_dropout/" not in kept.op.name:
        return None
    if dropped.shape.rank != 0 or tf.get_static_value(dropped) != 0:
        return None
    noise, rate = kept.op.inputs
    return values * (1 - above_zero(rate - noise))
