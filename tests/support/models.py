"""Small models for tests, built once in a subprocess so that tests need not import TensorFlow.

tiny             4 inputs, 8 hidden, 3 classes
tiny_binary      4 inputs, 1 sigmoid output
tiny_regression  4 inputs, 1 output
tiny_batchnorm   4 inputs, 3 classes
tiny_images      8x8x3 pixels from 0 to 255, 2 classes
"""

import fcntl
import hashlib
import subprocess
import sys
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parents[2]


def exported(name) -> Path:
    return _folder() / f"{name}.tflite"


def keras_file(name) -> Path:
    return _folder() / f"{name}.keras"


@cache
def _folder():
    sources = [Path(__file__), ROOT / "protocol/model_file.py", *sorted(ROOT.glob("edge/exporter/*.py"))]
    key = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + version("tensorflow").encode())
    folder = ROOT / ".cache/models" / key.hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = tempfile.mkdtemp(dir=folder.parent)
            built = subprocess.run([sys.executable, "-P", __file__, draft], capture_output=True, text=True)
            assert built.returncode == 0, built.stderr
            Path(draft).rename(folder)
    return folder


def _build(folder):
    import keras
    from keras import layers

    from umbel.edge import export

    def hidden():
        return [keras.Input((4,)), layers.Dense(8, activation="relu")]

    keras.utils.set_random_seed(0)
    classes = "sparse_categorical_crossentropy"
    convolution = [layers.Rescaling(1 / 255), layers.Conv2D(4, 3, activation="relu"), layers.MaxPooling2D()]
    models = {
        "tiny": ([*hidden(), layers.Dense(3, activation="softmax")], classes),
        "tiny_binary": ([*hidden(), layers.Dense(1, activation="sigmoid")], "binary_crossentropy"),
        "tiny_regression": ([*hidden(), layers.Dense(1)], "mse"),
        "tiny_batchnorm": (
            [*hidden(), layers.BatchNormalization(momentum=0.9), layers.Dense(3, activation="softmax")],
            classes,
        ),
        "tiny_images": (
            [keras.Input((8, 8, 3)), *convolution, layers.Flatten(), layers.Dense(2, activation="softmax")],
            classes,
        ),
    }
    for name, (stack, loss) in models.items():
        model = keras.Sequential(stack)
        model.compile(loss=loss)
        model.save(folder / f"{name}.keras")
        export(model, folder / f"{name}.tflite")


if __name__ == "__main__":
    _build(Path(sys.argv[1]))
