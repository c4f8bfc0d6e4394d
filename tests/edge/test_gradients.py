"""Exported models beside Keras's own losses under a GradientTape."""

from unittest.mock import patch

import numpy as np
import pytest

from umbel.edge import Predictor, Trainer, export

ROWS = 4
ACTIVATIONS = (
    "celu elu exponential gelu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid "
    "log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus "
    "sparse_sigmoid squareplus tanh tanh_shrink"
)


def activations(keras, layers, x):
    x = layers.Dense(6, kernel_initializer=keras.initializers.RandomNormal(stddev=0.5))(x)
    parts = [layers.Activation(name)(x) for name in ACTIVATIONS.split()]
    parts += [layers.PReLU()(x), layers.ReLU(0.8, 0.1, 0.2)(x), layers.ELU(0.5)(x), layers.ReLU(6)(x * 9)]
    return layers.Concatenate()(
        [*parts, keras.activations.glu(x), keras.activations.gelu(x, approximate=True)]
    )


def convolutions(keras, layers, x):
    x = layers.Conv2D(8, 3, 2, "same", activation="relu")(layers.Rescaling(2, -1)(x))
    x = layers.Add()([x, layers.Conv2D(8, (3, 2), padding="same", dilation_rate=2)(x)])
    x = layers.Conv2D(9, 1)(layers.Conv2D(5, (2, 3), (2, 1))(layers.ZeroPadding2D(1)(x)))
    return layers.Flatten()(layers.Conv2D(3, 2, 3)(x))


def classic(keras, layers, x):
    x = layers.MaxPooling2D()(layers.Conv2D(8, 3, activation="relu")(x))
    x = layers.MaxPooling2D()(layers.Conv2D(4, 3, activation="relu")(x))
    return layers.Flatten()(x)


def pooling(keras, layers, x):
    x = layers.Conv2D(3, 2)(x)
    pools = [
        layers.MaxPooling2D(3, 2, "same"),
        layers.MaxPooling2D((2, 3)),
        layers.AveragePooling2D(2),
        layers.AveragePooling2D(3, 2, "same"),
        layers.GlobalMaxPooling2D(),
        layers.GlobalAveragePooling2D(),
    ]
    padded = layers.MaxPooling2D(2, padding="same")(layers.Conv2D(2, 3, 2, "same", activation="relu")(x))
    return layers.Concatenate()([layers.Flatten()(part) for part in [padded, *(pool(x) for pool in pools)]])


def volumes(keras, layers, x):
    x = layers.Dense(2)(x)
    pools = [layers.MaxPooling3D(2), layers.AveragePooling3D(3, 2, "same"), layers.GlobalMaxPooling3D()]
    return layers.Concatenate()([layers.Flatten()(pool(x)) for pool in pools])


def resampling(keras, layers, x):
    x = layers.UpSampling2D()(layers.Conv2D(4, 2, groups=2)(layers.Conv2DTranspose(4, 3, 2)(x)))
    pools = [layers.AdaptiveAveragePooling2D(3), layers.AdaptiveMaxPooling2D(2)]
    return layers.Concatenate()([layers.Flatten()(pool(x)) for pool in pools])


def separable(keras, layers, x):
    x = layers.DepthwiseConv2D(3, 2, "same", depth_multiplier=2, activation="relu6")(layers.Conv2D(3, 1)(x))
    x = layers.DepthwiseConv2D(2, padding="same", dilation_rate=2)(layers.SeparableConv2D(4, 3)(x))
    return layers.Flatten()(layers.Cropping2D(1)(x))


def sensor(keras, layers, x):
    x = layers.Normalization(mean=[0.1, 0.2, 0.3], variance=[1, 2, 3])(x)
    x = layers.MaxPooling1D()(layers.Conv1D(8, 5, activation="relu")(x))
    x = layers.Conv1D(8, 3, padding="causal", dilation_rate=2)(x)
    x = layers.AveragePooling1D(2)(layers.Conv1D(4, 3, 2, "same")(x))
    x = layers.SeparableConv1D(4, 2)(layers.DepthwiseConv1D(2)(x))
    return layers.Concatenate()([layers.GlobalMaxPooling1D()(x), layers.GlobalAveragePooling1D()(x)])


def norms(keras, layers, x):
    x = layers.ReLU()(layers.BatchNormalization(momentum=0.5)(layers.Conv2D(4, 3)(x)))
    x = layers.Dense(6)(layers.Flatten()(layers.GroupNormalization(2)(x)))
    return layers.BatchNormalization()(layers.LayerNormalization()(x))


def regularised(keras, layers, x):
    x = layers.Dense(5, kernel_regularizer=keras.regularizers.L1L2(0.02, 0.05), bias_regularizer="l2")(x)
    x = layers.Dense(5, trainable=False, activation="tanh")(layers.Dropout(0.4)(x))
    return layers.Multiply()([x, layers.Dense(5, kernel_regularizer="l1")(x)])


def recurrent(keras, layers, x):
    x = layers.Embedding(20, 4, mask_zero=True)(x)
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(x)
    return layers.Bidirectional(layers.GRU(3))(x)


def plain_recurrent(keras, layers, x):
    x = layers.GRU(3, return_sequences=True, reset_after=False)(layers.LSTM(3, return_sequences=True)(x))
    return layers.SimpleRNN(3)(x)


def attention(keras, layers, x):
    x = layers.Embedding(20, 8, embeddings_initializer="he_normal")(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    x = layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)
    return layers.Dense(4)(x)[:, -1]


BODIES = {
    activations: (5,),
    convolutions: (11, 12, 2),
    classic: (15, 16, 1),
    pooling: (10, 9, 1),
    volumes: (4, 5, 4, 1),
    resampling: (3, 3, 2),
    separable: (10, 10, 2),
    sensor: (36, 3),
    norms: (6, 6, 2),
    regularised: (4,),
    recurrent: (3,),
    plain_recurrent: (3, 2),
    attention: (5,),
}


@pytest.fixture
def keras():
    import keras

    keras.utils.set_random_seed(1)
    return keras


class FixedNoise:
    """A generator that draws every row in order, and whose noise Keras can be given too."""

    def choice(self, rows, shape, replace):
        return np.arange(rows).reshape(shape)

    def random(self, size, dtype):
        return np.random.default_rng(5).random(size, dtype)


def assert_matches_keras(keras, model, x, y, folder, traced_rows=ROWS):
    import tensorflow as tf

    trainer = Trainer(export(model, folder / "model.tflite", traced_rows))
    file = trainer.model
    variables = model.trainable_variables + [v for v in model.non_trainable_variables if "moving" in v.name]
    variables = variables[: len(file.shapes)]
    # Weights that the exporter never saw, and no bias of 0.
    weights = file.initial + np.random.default_rng(3).uniform(-0.1, 0.1, file.initial.size).astype(np.float32)
    for variable, value in zip(variables, file.arrays(weights), strict=True):
        variable.assign(value)

    outputs = model(x).numpy()
    np.testing.assert_allclose(Predictor(file.inference(weights)).predict(x), outputs, atol=1e-4)
    assert trainer.evaluate(weights, x, y).loss == pytest.approx(float(model.loss(y, outputs)), abs=1e-4)

    def uniform(shape, **_):
        return tf.reshape(FixedNoise().random(np.prod(shape), np.float32), shape)

    with (
        tf.GradientTape() as tape,
        patch("tensorflow.python.ops.stateless_random_ops.stateless_random_uniform", uniform),
    ):
        loss = model.loss(y, model(x, training=True))
        penalised = loss + sum(model.losses)
    gradients = [tf.convert_to_tensor(part) for part in tape.gradient(penalised, model.trainable_variables)]
    expected = file.vector([part.numpy() for part in gradients + variables[len(gradients) :]])

    vector, score = trainer.gradient(weights, x, y, len(x), FixedNoise())
    assert np.abs(expected[: file.trainable]).max() > 0.01
    np.testing.assert_allclose(vector, expected, atol=1e-4 * min(1, np.abs(expected).max()), rtol=0)
    assert score.loss == pytest.approx(float(loss), abs=1e-4)
    return trainer


@pytest.mark.parametrize("body", BODIES, ids=lambda body: body.__name__)
def test_layers(keras, body, tmp_path):
    inputs = keras.Input(BODIES[body])
    model = keras.Model(inputs, keras.layers.Dense(3)(body(keras, keras.layers, inputs)))
    model.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, (ROWS, *BODIES[body])).astype(np.float32)
    if x.ndim == 4:
        x[:, : x.shape[1] // 2] = 0.5  # A flat area makes ties in max pooling.
    if takes_ids := body in (recurrent, attention):
        x = rng.integers(1, 20, x.shape)
        x[0, -1] = 0
    # Batch norm is traced with two more rows than it is given, which must not count.
    traced_rows = ROWS + 2 * (body is norms)
    file = assert_matches_keras(keras, model, x, np.array([0, 1, 2, 1]), tmp_path, traced_rows).model
    assert (file.input_dtype, file.input_limit) == (("int32", 20) if takes_ids else ("float32", None))


@pytest.mark.parametrize(
    ("activation", "keras_loss", "options", "loss", "logits"),
    [
        ("softmax", "SparseCategoricalCrossentropy", {}, "categorical", False),
        ("sigmoid", "BinaryCrossentropy", {}, "binary", False),
        (None, "BinaryCrossentropy", {"from_logits": True}, "binary", True),
        ("sigmoid", "MeanSquaredError", {}, "mse", False),
    ],
)
def test_losses(keras, activation, keras_loss, options, loss, logits, tmp_path):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, activation=activation)])
    model.compile(loss=getattr(keras.losses, keras_loss)(**options))
    rng = np.random.default_rng(0)
    x = rng.normal(size=(7, 3)).astype(np.float32)  # Two parts of unequal size.
    y = rng.integers(2, size=7) if loss == "categorical" else rng.integers(2, size=(7, 2)).astype(np.float32)
    trainer = assert_matches_keras(keras, model, x, y, tmp_path)
    assert (trainer.model.loss, trainer.model.logits) == (loss, logits)
    outputs = keras.ops.sigmoid(model(x)) if logits else model(x)
    np.testing.assert_allclose(
        trainer.predict(trainer.model.vector(model.get_weights()), x), outputs, atol=1e-5
    )


def test_a_frozen_backbone_is_stored_once_and_only_the_head_is_in_the_vector(keras, tmp_path):
    backbone = keras.applications.MobileNetV2((32, 32, 3), 0.35, include_top=False, weights=None)
    for layer in backbone.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    x = np.random.default_rng(0).uniform(-1, 1, (64, 32, 32, 3)).astype(np.float32)
    backbone(x, training=True)  # Without real statistics, random weights let no signal through.
    backbone.trainable = False
    head = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(3, activation="softmax")]
    model = keras.Sequential([keras.Input((32, 32, 3)), backbone, *head])
    model.compile(loss=keras.losses.SparseCategoricalCrossentropy())

    file = assert_matches_keras(keras, model, x[:ROWS], np.array([0, 1, 2, 1]), tmp_path).model
    assert file.trainable == file.initial.size == 1280 * 3 + 3
    assert len(file.for_devices()) < 1.1 * 4 * model.count_params()
