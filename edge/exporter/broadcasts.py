"""Elementwise work on small arrays before they are repeated, as in the gradient of a mean or a norm."""

from functools import reduce
from typing import Any

import tensorflow as tf

_OPERATIONS = {"AddN": tf.add, "AddV2": tf.add, "Mul": tf.multiply, "RealDiv": tf.divide}


def repeat_last(operator: Any, *inputs: Any) -> Any:
    """XNNPACK broadcasts for nothing, and refuses both Tile and AddN."""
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


def _unrepeated(tensor: Any) -> Any:
    while tensor.op.type in ("BroadcastTo", "Tile"):
        source = tensor.op.inputs[0]
        sizes = zip(source.shape, tensor.shape, strict=False)
        if source.shape.rank != tensor.shape.rank or any(part not in (1, whole) for part, whole in sizes):
            break
        tensor = source
    return tensor


RULES = dict.fromkeys(_OPERATIONS, repeat_last)
