"""What export accepts, refuses and writes."""

import subprocess
import sys
import zipfile
from unittest.mock import patch

import numpy as np
import pytest

from support.models import exported, keras_file
from umbel.cli.main import main
from umbel.edge import ModelFile, Optimizer, Predictor, Trainer, export
from umbel.edge.exporter.losses import choose_loss
from umbel.edge.to_keras import to_keras
from umbel.protocol.errors import InputError


@pytest.fixture
def keras():
    import keras

    keras.utils.set_random_seed(0)
    return keras


def around(keras, shape, *layers):
    return keras.Sequential([keras.Input(shape), *layers, keras.layers.Flatten(), keras.layers.Dense(2)])


def test_the_command_imports_scipy_only_for_a_layer_that_needs_it(keras, tmp_path):
    around(keras, (128, 1), keras.layers.STFTSpectrogram("real", 32, 16)).save(tmp_path / "sound.keras")
    for model, needed in (keras_file("tiny"), False), (tmp_path / "sound.keras", True):
        code = "import atexit, runpy, sys; atexit.register(lambda: print('scipy' in sys.modules)); "
        code += "runpy.run_module('umbel.cli', run_name='__main__')"
        command = [sys.executable, "-c", code, "export", model, "--out", tmp_path / "out.tflite"]
        assert subprocess.check_output(command, text=True).split()[-1] == str(needed)


def test_the_command_prints_one_line_and_no_logs(tmp_path):
    out = tmp_path / "out.tflite"
    command = [
        sys.executable,
        "-m",
        "umbel.cli",
        "export",
        keras_file("tiny"),
        "--out",
        out,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert (
        done.stdout == f"Wrote {out}: 67 trainable weights, categorical loss, checked against TensorFlow.\n"
    )
    # Another process exported the same model from memory, and devices get the very same bytes.
    assert ModelFile(out.read_bytes()).for_devices() == ModelFile(exported("tiny").read_bytes()).for_devices()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.keras", "--out", "out"], "missing.keras: No such file"),
        (["notes.txt", "--out", "out"], "notes.txt is not a .keras file"),
        (["old.h5", "--out", "out"], "old.h5 is an .h5 file"),
        (["model.tflite", "--out", "out"], "model.tflite is already a .tflite"),
        (["model.keras", "--out", "weightless.keras"], "is no name for one"),
        (["model.keras", "--out", "."], "is no name for one"),
        ([".", "--out", "out"], "is a folder"),
        (["model.keras", "--out", "nowhere/out"], "nowhere: No such folder"),
        (["model.keras", "--out", "model.keras"], "is the Keras model itself"),
        (["model.keras", "--out", "out", "--loss", "categorial"], "Did you mean 'categorical'"),
        (["model.keras", "--out", "out", "--loss", "binary"], "ends in softmax"),
        (["model.keras", "--out", "out", "--batch-size", "0"], "batch size must be from 1"),
        (["weightless.keras", "--out", "out"], "Keras cannot load weightless.keras"),
    ],
)
def test_bad_arguments_are_refused(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "model.tflite").write_bytes(exported("tiny").read_bytes())
    (tmp_path / "old.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    (tmp_path / "model.keras").write_bytes(keras_file("tiny").read_bytes())
    with zipfile.ZipFile("model.keras") as whole, zipfile.ZipFile("weightless.keras", "w") as part:
        part.writestr("config.json", whole.read("config.json"))
    assert main(["export", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_without_the_extra_the_error_says_what_to_install(tmp_path):
    source = keras_file("tiny")
    with patch.dict(sys.modules, tensorflow=None), pytest.raises(InputError, match=r"\.\[keras\]"):
        export(source, tmp_path / "out")


@pytest.mark.parametrize(
    ("shape", "kind", "options", "instead"),
    [
        ((4, 4, 4, 1), "Conv3D", {"filters": 2, "kernel_size": 2}, "Use Conv2D"),
        ((4, 4, 1), "RandomRotation", {"factor": 0.1}, "Augment the data"),
        ((4,), "Dense", {"units": 2, "activity_regularizer": "l2"}, "kernel_regularizer"),
        ((4,), "Dense", {"units": 2, "kernel_constraint": "non_neg"}, "kernel_regularizer"),
        ((4,), "Dense", {"units": 2, "dtype": "mixed_float16"}, "float32"),
        ((2, 2, 1), "UpSampling2D", {"interpolation": "bilinear"}, "nearest"),
        ((600, 1), "LSTM", {"units": 2}, "Shorten the sequence"),
    ],
)
def test_an_unsupported_layer_is_refused_by_name(keras, shape, kind, options, instead, tmp_path):
    model = around(keras, shape, getattr(keras.layers, kind)(name="culprit", **options))
    with pytest.raises(InputError, match=rf"'culprit' \({kind}\).*{instead}"):
        export(model, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_layer_that_does_not_convert_is_named(keras, tmp_path):
    import tensorflow as tf

    model = around(keras, (4,), keras.layers.Dense(3), keras.layers.Lambda(tf.math.lgamma, name="culprit"))
    with pytest.raises(InputError, match=r"'culprit' \(Lambda\)"):
        export(model, tmp_path / "out")


def test_models_of_the_wrong_form_are_refused(keras, tmp_path):
    left, right = keras.Input((2,)), keras.Input((2,))
    frozen = around(keras, (2,))
    frozen.trainable = False
    models = {
        "one input and one output": keras.Model([left, right], keras.layers.Dense(1)(left + right)),
        "a size for every axis": keras.Sequential([keras.Input((None, 2)), keras.layers.GRU(2)]),
        "End it with Flatten": keras.Sequential([keras.Input((3, 2)), keras.layers.Dense(2)]),
        "start with keras.Input": keras.Sequential([keras.layers.Dense(2)]),
        "nothing to train": frozen,
    }
    for message, model in models.items():
        with pytest.raises(InputError, match=message):
            export(model, tmp_path / "out")


def test_code_in_a_file_is_not_run(keras, tmp_path):
    layer = keras.layers.Lambda(lambda x, path: (open(path, "w").close(), x)[1], name="culprit")
    layer.arguments = {"path": str(tmp_path / "ran")}
    around(keras, (2,), layer).save(tmp_path / "model.keras")
    (tmp_path / "ran").unlink()
    with pytest.raises(InputError, match=r"'culprit' \(Lambda\) is Python code"):
        export(tmp_path / "model.keras", tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_a_wrong_gradient_is_caught_before_writing(keras, tmp_path):
    from umbel.edge.exporter import lowering

    model = around(keras, (4,), keras.layers.Dense(8, activation="relu", name="hidden"))
    with (
        patch.dict(lowering.TRAINING, ReluGrad=lambda _, upstream, y: upstream * 1),
        pytest.raises(InputError, match=r"disagrees with TensorFlow.*hidden"),
    ):
        export(model, tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("compiled", "ending", "outputs", "expected"),
    [
        (None, "softmax", 3, ("categorical", False)),
        (None, "sigmoid", 1, ("binary", False)),
        (None, "linear", 3, ("categorical", True)),
        (None, "linear", 1, ("mse", False)),
        (["mean_squared_error"], "linear", 3, ("mse", False)),
        (
            {"class_name": "function", "config": "categorical_crossentropy"},
            "softmax",
            3,
            ("categorical", False),
        ),
        (None, "other", 3, "not compiled"),
        ("huber", "linear", 1, "'huber', which Umbel lacks"),
        ("categorical_crossentropy", "linear", 3, "expects probabilities"),
        ("categorical_crossentropy", "softmax", 1, "Use the binary loss"),
        ({"class_name": "BinaryCrossentropy", "config": {"label_smoothing": 0.1}}, "sigmoid", 1, "smoothing"),
    ],
)
def test_the_loss_is_the_compiled_one_or_fits_the_last_layer(compiled, ending, outputs, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            choose_loss(None, compiled, ending, outputs)
    else:
        assert choose_loss(None, compiled, ending, outputs) == expected


def test_export_leaves_the_model_as_it_was(keras, tmp_path):
    model = around(keras, (2, 2), keras.layers.GRU(2, go_backwards=True), keras.layers.BatchNormalization())
    model.compile("adam", "mse")
    config, weights = model.get_config(), model.get_weights()
    export(model, tmp_path / "out", 2)
    assert model.get_config() == config
    assert model.compiled and model.optimizer is not None
    np.testing.assert_equal(model.get_weights(), weights)


def test_noise_layers_follow_the_generator_and_rest_in_prediction(keras, tmp_path):
    noisy = [keras.layers.RandomFlip(), keras.layers.GaussianNoise(0.5), keras.layers.SpatialDropout2D(0.5)]
    model = around(keras, (3, 3, 2), *noisy)
    trainer = Trainer(export(model, tmp_path / "out", 2))
    weights, x = trainer.model.initial, np.random.default_rng(0).random((1, 3, 3, 2), np.float32)
    first, again, other = (
        trainer.gradient(weights, x, [1], 1, np.random.default_rng(n))[0] for n in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()
    np.testing.assert_allclose(trainer.predict(weights, x), keras.ops.softmax(model(x)), atol=1e-5)


@pytest.mark.parametrize("name", ["tiny_batchnorm", "tiny_images"])
def test_trained_weights_go_back_to_keras(keras, name, tmp_path):
    trainer, rng = Trainer(exported(name)), np.random.default_rng(0)
    x = rng.uniform(0, 9, (20, *trainer.model.input_shape)).astype(np.float32)
    weights, _ = trainer.fit(trainer.model.initial, x, np.arange(20) % 2, 9, 8, Optimizer("adam", 0.05), rng)
    np.save(tmp_path / "weights.npy", weights)
    files = [exported(name), tmp_path / "weights.npy", tmp_path / "out.keras"]
    command = [sys.executable, "-X", "importtime", "-m", "umbel.edge.to_keras", *files]
    assert "tensorflow" not in subprocess.run(command, check=True, capture_output=True, text=True).stderr

    expected = Predictor(trainer.model.inference(weights)).predict(x)
    np.testing.assert_allclose(keras.saving.load_model(files[2])(x), expected, atol=1e-5)
    with pytest.raises(InputError, match="holds no Keras model"):
        to_keras(ModelFile(trainer.model.for_devices()), weights)


@pytest.mark.parametrize("name", ["sgd", "momentum", "adam"])
def test_optimizers_step_as_keras_does(keras, name):
    theirs = (
        keras.optimizers.Adam(0.1) if name == "adam" else keras.optimizers.SGD(0.1, 0.9 * (name != "sgd"))
    )
    ours, weights, variable = (
        Optimizer(name, 0.1),
        np.ones(6, np.float32),
        keras.Variable(np.ones(5, "float32")),
    )
    for gradient in np.random.default_rng(0).normal(size=(6, 5)).astype(np.float32):
        ours.step(weights, gradient)
        theirs.apply([keras.ops.convert_to_tensor(gradient)], [variable])
    np.testing.assert_allclose(weights, [*variable.numpy(), 1], atol=1e-5)
