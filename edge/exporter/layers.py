"""Changes to Keras's layers that last only while a model is traced."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any
from unittest.mock import patch

import keras
import tensorflow as tf

from .refusals import MAX_TIME_STEPS, refusal


@contextmanager
def traceable(layers: list[Any]) -> Iterator[None]:
    """Keep loops and compiled functions, which do not convert, out of the graph, and label its operators."""
    with ExitStack() as stack:
        for index, layer in enumerate(layers):
            changes: dict[str, Any] = {"call": _labelled(layer, index)}
            if isinstance(layer, keras.layers.RNN):
                changes |= _unrolled(layer)
            if isinstance(layer, keras.layers.Conv1D | keras.layers.Conv2D) and layer.groups > 1:
                changes["convolution_op"] = partial(_by_group, layer.convolution_op, layer.groups)
            stack.enter_context(patch.dict(vars(layer), changes))
        yield


@contextmanager
def ignoring_padding(norms: list[Any], shares: Any) -> Iterator[None]:
    """Make these batch-norm layers weigh each row by its share."""
    with ExitStack() as stack:
        for layer in norms:
            stack.enter_context(patch.dict(vars(layer), _moments=partial(_moments, layer, shares)))
        yield


def layer_named_in(message: str) -> int | None:
    """The index of the innermost layer in the first labelled operator that `message` mentions."""
    found = re.search(r"""[^\s"']*umbel\.layer\.(\d+)""", message)
    return int(found[1]) if found else None


def _labelled(layer: Any, index: int) -> Callable[..., Any]:
    call = layer.call

    @wraps(call)
    def labelled(*arguments: Any, **options: Any) -> Any:
        if isinstance(layer, keras.layers.RNN) and (steps := arguments[0].shape[1] or 0) > MAX_TIME_STEPS:
            reason = f"it runs over {steps:,} time steps, and the limit is {MAX_TIME_STEPS}"
            raise refusal(layer, reason, "Shorten the sequence first, with a strided Conv1D or pooling.")
        with tf.name_scope(f"umbel.layer.{index}"):
            return call(*arguments, **options)

    return labelled


def _unrolled(layer: Any) -> dict[str, Any]:
    changes = {"unroll": True, "use_cudnn": False}
    if not layer.go_backwards:
        return changes
    loop = layer.inner_loop

    # Unrolled and going backwards, Keras blanks the wrong steps of a masked sequence.
    def backwards(sequences: Any, initial_state: Any, mask: Any, training: bool = False) -> Any:
        mask = keras.tree.flatten(mask)[0]
        mask = None if mask is None else tf.reverse(tf.cast(mask, tf.int32), [1]) > 0
        return loop(tf.reverse(sequences, [1]), initial_state, mask, training)

    return changes | {"go_backwards": False, "inner_loop": backwards}


def _by_group(convolve: Callable[..., Any], groups: int, inputs: Any, kernel: Any) -> Any:
    return tf.concat(list(map(convolve, tf.split(inputs, groups, -1), tf.split(kernel, groups, -1))), -1)


def _moments(layer: Any, shares: Any, inputs: Any, mask: Any) -> tuple[Any, Any]:
    """Batch norm's mean and variance, in which padding rows count for nothing."""
    rank, axes = inputs.shape.rank, layer._reduction_axes
    counted = tf.reshape(shares, [-1] + [1] * (rank - 1))
    if mask is not None:
        counted *= tf.reshape(tf.cast(mask, tf.float32), [*mask.shape] + [1] * (rank - mask.shape.rank))

    uneven = [axis for axis in axes if axis == 0 or counted.shape[axis] > 1]
    counted /= tf.maximum(tf.reduce_sum(counted, uneven, keepdims=True), 1e-12)

    def weighted(values: Any) -> Any:
        # One axis at a time: LiteRT adds a long run of floats naively, which is too coarse here.
        for axis in sorted(set(axes) - set(uneven), reverse=True):
            values = tf.reduce_mean(values, axis, keepdims=True)
        return tf.reduce_sum(values * counted, uneven, keepdims=True)

    mean = weighted(inputs)
    variance = weighted(tf.square(inputs - tf.stop_gradient(mean)))
    return tf.reshape(mean, [-1]), tf.reshape(variance, [-1])
