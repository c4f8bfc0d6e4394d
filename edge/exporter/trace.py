"""A Keras model as TensorFlow graphs without variables: the weights are inputs, or constants if frozen."""

from dataclasses import dataclass
from math import prod
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ...protocol.errors import InputError
from .arithmetic import one_hot, pieces
from .graphs import Traced, record
from .layers import ignoring_padding, layer_named_in, traceable
from .refusals import all_layers, refusal, summary

_PASSING = ("Identity", "Reshape", "Cast", "Squeeze")
_ENDINGS = {"Softmax": "softmax", "Sigmoid": "sigmoid"} | dict.fromkeys(
    ("BiasAdd", "AddV2", "MatMul"), "linear"
)


@dataclass
class Training:
    """The graph's inputs are the weight vector, x, y and each row's share of the loss."""

    traced: Traced
    trainable: list[Any]
    objective: Any
    state: list[Any]

    def differentiate(self) -> None:
        """Make the graph's outputs the gradient followed by the new moving state, and the model's outputs."""
        with self.traced.graph.as_default():
            gradients = tf.gradients(self.objective, self.trainable, unconnected_gradients="zero")
            parts = map(tf.convert_to_tensor, [*gradients, *self.state])
            flat = [tf.reshape(part, [part.shape.num_elements() or -1]) for part in parts]
            self.traced.outputs = [tf.identity(tf.concat(flat, 0)), self.traced.outputs[-1]]


class Tracer:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.layers = all_layers(model)
        self.trainable = list(model.trainable_variables)
        self._norms = [
            layer
            for layer in self.layers
            if isinstance(layer, keras.layers.BatchNormalization) and layer.trainable
        ]
        self.moving = [value for layer in self._norms for value in (layer.moving_mean, layer.moving_variance)]
        self.variables = self.trainable + self.moving
        self.input_shape = list(model.inputs[0].shape[1:])
        self.outputs = int(model.outputs[0].shape[1])

    def inference(self, dtype: str) -> Traced:
        """Inputs: any number of rows, then each variable."""
        specs = [tf.TensorSpec([None, *self.input_shape], dtype, "x")]
        specs += [tf.TensorSpec(variable.shape) for variable in self.variables]
        return record(lambda x, *values: [self._call(values, x, training=False)[0]], specs)

    def training(self, dtype: str, rows: int, loss: str, logits: bool) -> Training:
        sizes = [prod(variable.shape) for variable in self.variables]
        specs = [
            tf.TensorSpec([sum(sizes)], name="weights"),
            tf.TensorSpec([rows, *self.input_shape], dtype, "x"),
            tf.TensorSpec([rows] if loss == "categorical" else [rows, self.outputs], name="y"),
            tf.TensorSpec([rows], name="shares"),
        ]
        trainable = []

        def forward(weights: Any, x: Any, y: Any, shares: Any) -> list[Any]:
            parts = zip(pieces(weights, sizes), self.variables, strict=True)
            values = [tf.reshape(part, variable.shape) for part, variable in parts]
            trainable.extend(values[: len(self.trainable)])
            with ignoring_padding(self._norms, shares):
                outputs, state = self._call(values, x, training=True)
            scores = outputs if logits or loss == "mse" else _last_operator(outputs).inputs[0]
            objective = _objective(loss, tf.reshape(scores, outputs.shape), y, shares)
            for variable, value in zip(self.trainable, trainable, strict=True):
                if variable.regularizer is not None:
                    objective += variable.regularizer(value)
            return [objective, *state, outputs]

        traced = record(forward, specs)
        return Training(traced, trainable, traced.outputs[0], traced.outputs[1:-1])

    def predict(self, x: np.ndarray, values: list[np.ndarray]) -> np.ndarray:
        """Keras's own outputs with these values in the variables, with nothing traced or unrolled."""
        with keras.StatelessScope(list(zip(self.variables, values, strict=True))):
            return self._outputs(tf.constant(x), training=False).numpy()

    def blame(self, error: Exception) -> InputError:
        """A refusal of the layer whose operator is named in `error`."""
        if (index := layer_named_in(str(error))) is not None:
            return refusal(self.layers[index], "LiteRT lacks an operator that it needs")
        return InputError(f"The model cannot be exported: {summary(error)}")

    def _call(self, values: Any, x: Any, training: bool) -> tuple[Any, list[Any]]:
        given = {id(variable): value for variable, value in zip(self.variables, values, strict=True)}
        with tf.init_scope():
            frozen = {id(v): v.numpy() for v in self.model.variables if id(v) not in given}
        given |= {key: tf.constant(value) for key, value in frozen.items()}
        mapping = [(variable, given[id(variable)]) for variable in self.model.variables]
        with traceable(self.layers), keras.StatelessScope(mapping, collect_losses=True) as scope:
            outputs = self._outputs(x, training)
        if scope.losses:
            raise InputError("A layer of the model calls add_loss. Use a kernel_regularizer instead.")
        return outputs, [scope.get_current_value(variable) for variable in self.moving]

    def _outputs(self, x: Any, training: bool) -> Any:
        # A model's one input and output may each be wrapped in a list or a dictionary.
        inputs = keras.tree.pack_sequence_as(getattr(self.model, "_inputs_struct", None), [x])
        return keras.tree.flatten(self.model(inputs, training=training))[0]


def ending(inference: Traced) -> str:
    """The model's last activation, as `choose_loss` takes it."""
    return _ENDINGS.get(_last_operator(inference.outputs[0]).type, "other")


def vocabulary(inference: Traced) -> int | None:
    """How many ids there are, if the model's input goes straight into an embedding."""
    sizes = []
    for operator in inference.graph.get_operations():
        if operator.type == "GatherV2":
            table, ids, _ = operator.inputs
            while ids.op.type in (*_PASSING, "SelectV2"):  # Keras wraps negative ids round with a select.
                ids = ids.op.inputs[2 if ids.op.type == "SelectV2" else 0]
            if ids is inference.inputs[0]:
                sizes.append(table.shape[0])
    return min(sizes, default=None)


def _last_operator(tensor: Any) -> Any:
    while tensor.op.type in _PASSING:
        tensor = tensor.op.inputs[0]
    return tensor.op


def _objective(loss: str, scores: Any, y: Any, shares: Any) -> Any:
    """A function with the gradient of the mean loss, which is all that the graph returns.

    For each of the losses, the derivative by the logits is the prediction less the label.
    """
    width = scores.shape[1]
    if loss == "categorical":
        error = tf.nn.softmax(scores) - one_hot(y, width)
    else:
        error = (tf.sigmoid(scores) - y) / width if loss == "binary" else (scores - y) * (2 / width)
    return tf.reduce_sum(scores * tf.stop_gradient(error * tf.expand_dims(shares, 1)))
