"""The public trainer, without TensorFlow."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.random import default_rng

from support.models import exported
from umbel.edge import Optimizer, Predictor, Trainer
from umbel.protocol.errors import InputError

X = default_rng(0).normal(size=(300, 4)).astype(np.float32)
CLASSES = X[:, :3].argmax(1)
LABELS = {
    "tiny": CLASSES,
    "tiny_batchnorm": CLASSES,
    "tiny_binary": X[:, :1] > X[:, 1:2],
    "tiny_regression": X[:, 0] - X[:, 3],
}


@pytest.fixture(scope="module")
def tiny():
    return Trainer(exported("tiny"))


@pytest.mark.parametrize("name", LABELS)
def test_each_kind_of_model_learns(name):
    trainer, y = Trainer(exported(name).read_bytes()), LABELS[name]
    before = trainer.evaluate(trainer.model.initial, X, y)
    weights, _ = trainer.fit(trainer.model.initial, X, y, 300, 20, Optimizer("adam", 0.02), default_rng(0))
    after = trainer.evaluate(weights, X, y)
    assert after.loss < before.loss / 4
    assert after.accuracy is None if name == "tiny_regression" else after.accuracy > 0.9


@pytest.mark.parametrize("rows", [1, 5, 32, 33, 300])
def test_any_batch_gives_the_mean_of_its_rows_gradients(tiny, rows):
    weights, rng = tiny.model.initial, default_rng(0)
    singles = [tiny.gradient(weights, X[[row]], CLASSES[[row]], 1, rng)[0] for row in range(rows)]
    vector, score = tiny.gradient(weights, X[:rows], CLASSES[:rows], 1000, rng)
    np.testing.assert_allclose(vector, np.mean(singles, 0), atol=1e-5)
    assert score == pytest.approx(tiny.evaluate(weights, X[:rows], CLASSES[:rows]), abs=1e-5)


def test_moving_statistics_ignore_padding():
    trainer = Trainer(exported("tiny_batchnorm"))
    model = trainer.model
    kernel, bias, *_ = model.arrays(model.initial)
    hidden = np.maximum(X[:5] @ kernel + bias, 0)
    weights, _ = trainer.fit(model.initial, X[:5], CLASSES[:5], 1, 32, Optimizer("sgd", 0.1), default_rng(0))
    expected = [*(0.1 * hidden.mean(0)), *(0.9 + 0.1 * hidden.var(0))]
    np.testing.assert_allclose(weights[model.trainable :], expected, atol=1e-5)


def test_a_pass_uses_every_row_once(tiny):
    _, score = tiny.fit(tiny.model.initial, X, CLASSES, 10, 30, Optimizer("sgd", 0), default_rng(0))
    assert score == pytest.approx(tiny.evaluate(tiny.model.initial, X, CLASSES), abs=1e-5)


def test_devices_that_share_a_trainer_do_not_affect_each_other(tiny):
    start = tiny.model.initial.copy()

    def device(seed):
        return tiny.fit(start, X, CLASSES, 200, 7, Optimizer("momentum", 0.01), default_rng(seed))[0]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(device, range(4))), list(map(device, range(4))))
    np.testing.assert_array_equal(start, tiny.model.initial)


@pytest.mark.parametrize("name", ["sgd", "momentum", "adam"])
def test_a_restored_optimizer_carries_on(name):
    first, second, gradient = Optimizer(name, 0.1), Optimizer(name, 0.1), X[0]
    first.step(np.zeros(4, np.float32), X[1])
    second.restore(first.state())
    ends = np.zeros((2, 4), np.float32)
    first.step(ends[0], gradient)
    second.step(ends[1], gradient)
    assert ends[0].all() and (ends[0] == ends[1]).all()


def test_pixels_may_be_bytes_and_any_number():
    trainer = Trainer(exported("tiny_images"))
    weights, pixels = trainer.model.initial, default_rng(0).integers(256, size=(131, 8, 8, 3), dtype=np.uint8)
    predictor = Predictor(trainer.model.inference(weights))
    singles = np.concatenate([predictor.predict(row[None].astype(float)) for row in pixels])
    for rows in 3, 131, 0, 1:
        np.testing.assert_allclose(predictor.predict(pixels[:rows]), singles[:rows], atol=1e-6)
    loss = trainer.gradient(weights, pixels, np.zeros(131, int), 131, default_rng(0))[1].loss
    assert loss == pytest.approx(-np.log(singles[:, 0]).mean(), abs=1e-5)


@pytest.mark.filterwarnings("error")
def test_divergence_shows_in_the_loss():
    trainer = Trainer(exported("tiny_regression"))
    _, score = trainer.fit(trainer.model.initial, X, X[:, 0], 50, 32, Optimizer("sgd", 1e6), default_rng(0))
    assert not np.isfinite(score.loss)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X[:, :3], CLASSES, r"shape \(3,\), and .*tiny.tflite takes \(4,\)"),
        (X.astype(str), CLASSES, "takes numbers"),
        (X[:0], CLASSES[:0], "no rows"),
        (X, CLASSES[1:], r"shape \(300,\)"),
        (X, CLASSES + 1, "from 0 to 2"),
        (X, CLASSES / 2, "whole numbers"),
    ],
)
def test_wrong_data_are_refused(tiny, x, y, message):
    with pytest.raises(InputError, match=message):
        tiny.fit(tiny.model.initial, x, y, 1, 8, Optimizer("sgd", 0.1), default_rng(0))


def test_a_predictor_refuses_other_files(tiny):
    for content in b"", b"not a model at all", tiny.model.content:
        with pytest.raises(InputError, match="mine"):
            Predictor(content, "mine")


def test_training_is_silent_and_imports_nothing_heavy():
    script = """if True:
        import sys, numpy as np
        from umbel.edge import Optimizer, Trainer
        trainer, data = Trainer(sys.argv[1]), (np.ones((3, 4)), [0, 1, 2])
        rng = np.random.default_rng(0)
        weights, _ = trainer.fit(trainer.model.initial, *data, 2, 2, Optimizer("sgd", 1), rng)
        trainer.evaluate(weights, *data)
        print({"tensorflow", "keras", "flwr", "sklearn", "h5py"} & set(sys.modules))
    """
    done = subprocess.run([sys.executable, "-c", script, exported("tiny")], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("set()\n", "")
