"""Exported models beside Keras's own losses under a GradientTape."""

from unittest.mock import patch

import numpy as np
import pytest

from support.layers import BODIES, TAKING_IDS, classifier, norms
from umbel.edge import Optimizer, Predictor, Trainer, export

ROWS = 4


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
    model = classifier(keras, body)
    model.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, (ROWS, *BODIES[body])).astype(np.float32)
    if x.ndim == 4:
        x[:, : x.shape[1] // 2] = 0.5  # A flat area makes ties in max pooling.
    if takes_ids := body in TAKING_IDS:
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

    trainer = assert_matches_keras(keras, model, x[:ROWS], np.array([0, 1, 2, 1]), tmp_path)
    file = trainer.model
    assert file.trainable == file.initial.size == 1280 * 3 + 3
    assert len(file.for_devices()) < 1.1 * 4 * model.count_params()

    y, rng = np.arange(len(x)) % 3, np.random.default_rng(0)
    weights, _ = trainer.fit(file.initial, x, y, 60, 32, Optimizer("adam", 0.01), rng)
    assert (
        trainer.evaluate(file.initial, x, y).accuracy < 0.6 < 0.95 < trainer.evaluate(weights, x, y).accuracy
    )
