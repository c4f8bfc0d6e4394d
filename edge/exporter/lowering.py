"""The tables of operators that LiteRT lacks or runs slowly, and what replaces each."""

from itertools import groupby
from math import prod
from operator import itemgetter
from typing import Any

import numpy as np
import tensorflow as tf

from . import broadcasts, convolution, noise, pooling, reorder
from .arithmetic import above_zero, not_zero, product
from .graphs import Rule, is_constant

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_SLICE_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _matmul(operator: Any, left: Any, right: Any) -> Any:
    if is_constant(right):
        return None
    return product(left, right, operator.get_attr("transpose_a"), operator.get_attr("transpose_b"))


def _sum(operator: Any, values: Any, axes: Any) -> Any:
    """Merge neighbouring axes that are treated alike. Tile's gradient has more axes than XNNPACK takes."""
    if values.shape.rank <= 4:
        return None
    summed = np.atleast_1d(tf.get_static_value(axes)) % values.shape.rank
    long_axes = [(axis in summed, size) for axis, size in enumerate(values.shape) if size > 1]
    runs = [(kind, prod(size for _, size in run)) for kind, run in groupby(long_axes, itemgetter(0))]
    merged = tf.reshape(values, [size for _, size in runs])
    total = tf.reduce_sum(merged, [axis for axis, (is_summed, _) in enumerate(runs) if is_summed])
    return tf.reshape(total, operator.outputs[0].shape)


def _leaky_relu_gradient(operator: Any, upstream: Any, x: Any) -> Any:
    slope = operator.get_attr("alpha")
    return upstream * (slope + (1 - slope) * above_zero(x))


def _selu_gradient(_: Any, upstream: Any, y: Any) -> Any:
    negative = (y + _SELU_SCALE * _SELU_ALPHA - _SELU_SCALE) * above_zero(-y)
    return upstream * (_SELU_SCALE + negative)


def _erfc(_: Any, x: Any) -> Any:
    """For the exact GELU. Abramowitz and Stegun's formula 7.1.26, good to 1.5e-7."""
    t, series = 1 / (1 + 0.3275911 * tf.abs(x)), 0.0
    for coefficient in 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592:
        series = (series + coefficient) * t
    tail = series * tf.exp(-tf.square(x))
    return tail + above_zero(-x) * (2 - 2 * tail)


def _embedding_gradient(operator: Any, rows: Any, ids: Any, _: Any) -> Any:
    """LiteRT's segment sum has an output of dynamic shape, which a browser cannot return."""
    return tf.scatter_nd(tf.cast(ids, tf.int32)[..., None], rows, operator.outputs[0].shape)


def _slice_gradient(operator: Any, _: Any, begin: Any, end: Any, strides: Any, upstream: Any) -> Any:
    """Slicing an array of positions shows where each value came from, whatever the slice's masks."""
    shape = list(operator.outputs[0].shape)
    bounds = [tf.get_static_value(tensor) for tensor in (begin, end, strides)]
    with tf.init_scope():
        positions = np.arange(prod(shape), dtype=np.int32).reshape(shape)
        masks = {name: operator.get_attr(name) for name in _SLICE_MASKS}
        taken = tf.strided_slice(positions, *bounds, **masks).numpy().ravel()
    if np.any(bounds[2] != 1):
        return tf.reshape(tf.scatter_nd(taken[:, None], tf.reshape(upstream, [-1]), [prod(shape)]), shape)
    first, last = np.transpose(np.unravel_index(taken[[0, -1]], shape))
    padding = np.stack([first, shape - last - 1], 1)
    return tf.pad(tf.reshape(upstream, (last - first + 1).tolist()), padding.tolist())


_VOLUMES: dict[str, Rule] = {"AvgPool3D": pooling.pool_volume, "MaxPool3D": pooling.pool_volume}

# Applied before differentiating.
REORDER: dict[str, Rule] = _VOLUMES | {"MaxPool": reorder.pool_first}

INFERENCE: dict[str, Rule] = _VOLUMES | {
    "Erf": lambda operator, x: 1 - _erfc(operator, x),
    "Erfc": _erfc,
}

TRAINING: dict[str, Rule] = {
    **INFERENCE,
    **broadcasts.REPEAT_LAST,
    "AvgPoolGrad": pooling.average_gradient,
    "Conv2D": convolution.convolve,
    "Conv2DBackpropFilter": convolution.filter_gradient,
    "Conv2DBackpropInput": convolution.image_gradient,
    "DepthwiseConv2dNativeBackpropFilter": convolution.depthwise_filter_gradient,
    "DepthwiseConv2dNativeBackpropInput": convolution.depthwise_image_gradient,
    "EluGrad": lambda _, upstream, y: upstream * (tf.minimum(y, 0.0) + 1),
    "LeakyReluGrad": _leaky_relu_gradient,
    "MatMul": _matmul,
    "MaxPool": pooling.maximum,
    "MaxPoolGrad": pooling.max_gradient,
    "Relu6Grad": lambda _, upstream, y: upstream * not_zero(y * (6 - y)),
    "ReluGrad": lambda _, upstream, y: upstream * not_zero(y),
    "SelectV2": noise.drop,
    "SeluGrad": _selu_gradient,
    "SoftplusGrad": lambda _, upstream, x: upstream * tf.sigmoid(x),
    "SoftsignGrad": lambda _, upstream, x: upstream / tf.square(1 + tf.abs(x)),
    "StridedSliceGrad": _slice_gradient,
    "Sum": _sum,
    "UnsortedSegmentSum": _embedding_gradient,
}

# Applied last, to both graphs.
PORTABLE: dict[str, Rule] = broadcasts.MERGE_AXES
