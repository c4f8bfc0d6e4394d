"""Less work for the same result around max pooling, arranged before the graph is differentiated."""

from typing import Any

import tensorflow as tf

from .windows import Window, pad

_RESHAPES = ("ExpandDims", "Identity", "Reshape", "Squeeze")


def pool_first(operator: Any, images: Any) -> Any:
    """Pool before the bias and the ReLU, which keep the order of values, so that they see fewer of them."""
    shape, postponed = images.shape, []
    while True:
        source = images.op
        if _keeps_order(source):
            postponed.append(source)
        elif source.type not in _RESHAPES or source.inputs[0].shape[-1] != shape[-1]:
            break
        images = source.inputs[0]
    if not postponed:
        return None
    images = images if images.shape == shape else tf.reshape(images, shape)
    pooled = _cropped_window(operator, images, *operator.outputs[0].shape[1:3])
    for step in reversed(postponed):
        pooled = _again(step, pooled)
    return pooled


def _keeps_order(operator: Any) -> bool:
    if operator.type in ("AddV2", "BiasAdd"):
        images, bias = (tensor.shape for tensor in operator.inputs)
        return images == operator.outputs[0].shape and bias.num_elements() == images[-1] == bias[-1]
    return operator.type in ("Relu", "Relu6")


def _cropped(images: Any, height: int, width: int) -> Any:
    """The top left of `images`, without computing the rest where that can be helped."""
    if images.shape[1:3] == (height, width):
        return images
    source = images.op
    if _keeps_order(source):
        return _again(source, _cropped(source.inputs[0], height, width))
    if source.type in ("Conv2D", "MaxPool") and source.get_attr("padding") == b"VALID":
        return _cropped_window(source, source.inputs[0], height, width)
    return pad(images, [[0, height - images.shape[1]], [0, width - images.shape[2]]])


def _cropped_window(operator: Any, images: Any, height: int, width: int) -> Any:
    """A convolution or pooling, on only as much of `images` as gives this height and width."""
    if operator.get_attr("padding") == b"VALID":
        size = operator.inputs[1].shape[:2] if operator.type == "Conv2D" else operator.get_attr("ksize")[1:3]
        window = Window(operator, images.shape, size)
        reach = zip((height, width), window.strides, window.offsets[-1], strict=True)
        images = _cropped(images, *((count - 1) * stride + last + 1 for count, stride, last in reach))
    return _again(operator, images)


def _again(operator: Any, first_input: Any) -> Any:
    inputs = [first_input, *operator.inputs[1:]]
    return operator.graph.create_op(
        operator.type, inputs, [tf.float32], attrs=dict(operator.node_def.attr)
    ).outputs[0]
