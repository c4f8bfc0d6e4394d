"""Elementwise operators whose operands differ in shape."""

from functools import reduce
from itertools import groupby
from math import prod
from typing import Any

import tensorflow as tf

_OPERATIONS = {
    "AddN": tf.add,
    "AddV2": tf.add,
    "Maximum": tf.maximum,
    "Minimum": tf.minimum,
    "Mul": tf.multiply,
    "RealDiv": tf.divide,
    "SquaredDifference": tf.math.squared_difference,
    "Sub": tf.subtract,
}


def repeat_last(operator: Any, *inputs: Any) -> Any:
    """Work on small arrays before they are repeated, as in the gradient of a mean or a norm.

    XNNPACK broadcasts for nothing, and refuses both Tile and AddN.
    """
    shape, operands = operator.outputs[0].shape, [_unrepeated(tensor) for tensor in inputs]
    if operator.type == "AddN":
        operands.sort(key=lambda operand: operand.shape.num_elements() or 0)
    elif all(operand is tensor for operand, tensor in zip(operands, inputs, strict=True)):
        return None
    if operator.outputs[0].dtype != tf.float32 or not shape.is_fully_defined():
        return None
    result = reduce(_OPERATIONS[operator.type], operands)
    if result.shape == shape:
        return result
    return tf.tile(result, [whole // part for whole, part in zip(shape, result.shape, strict=True)])


def merge_axes(operator: Any, *inputs: Any) -> Any:
    """Merge neighbouring axes that are broadcast alike. A 32-bit Pi's LiteRT aborts on more than four."""
    shape = operator.outputs[0].shape
    if (shape.rank or 0) <= 4 or None in shape[1:]:
        return None
    sizes = [[1] * (shape.rank - tensor.shape.rank) + _sizes(tensor.shape) for tensor in inputs]
    axes = [axis for axis in zip(*sizes, strict=True) if set(axis) != {1}]
    runs = [list(run) for _, run in groupby(axes, lambda axis: [size == 1 for size in axis])]
    if len(runs) < 2:
        return None
    operands = [
        tf.reshape(tensor, [max(prod(axis[index] for axis in run), -1) for run in runs])
        for index, tensor in enumerate(inputs)
    ]
    return tf.reshape(reduce(_OPERATIONS[operator.type], operands), _sizes(shape))


def _sizes(shape: Any) -> list[int]:
    return [size or -1 for size in shape]


def _unrepeated(tensor: Any) -> Any:
    while tensor.op.type in ("BroadcastTo", "Tile"):
        source = tensor.op.inputs[0]
        sizes = zip(source.shape, tensor.shape, strict=False)
        if source.shape.rank != tensor.shape.rank or any(part not in (1, whole) for part, whole in sizes):
            break
        tensor = source
    return tensor


REPEAT_LAST = dict.fromkeys(_OPERATIONS, repeat_last)
MERGE_AXES = dict.fromkeys(_OPERATIONS, merge_axes)
