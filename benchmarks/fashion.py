"""Fashion-MNIST (Zalando Research, MIT licence) and dense models, made once and kept in .cache/."""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np

CACHE = Path(__file__).parents[1] / ".cache" / "benchmarks"
_DEBIAN = Path("/usr/share/datasets/fashion-mnist")
_MAKE_MODEL = """
import sys, keras
from umbel.edge import export
inputs, hidden, outputs = map(int, sys.argv[1:4])
keras.utils.set_random_seed(0)
layers = keras.layers
model = keras.Sequential(
    [keras.Input((inputs,)), layers.Dense(hidden, "relu"), layers.Dense(outputs, "softmax")]
)
model.save(sys.argv[4])
export(model, sys.argv[5])
"""


def files() -> tuple[Path, Path]:
    """The training and test sets as `.npz`, with rows of 784 pixels from 0 to 1."""
    if not _DEBIAN.exists():
        raise SystemExit("This benchmark needs Debian's dataset-fashion-mnist package.")
    CACHE.mkdir(parents=True, exist_ok=True)
    paths = CACHE / "fashion-train.npz", CACHE / "fashion-test.npz"
    for path, prefix in zip(paths, ("train", "t10k"), strict=True):
        if not path.exists():
            pixels = _read(f"{prefix}-images-idx3-ubyte.gz", header=16).reshape(-1, 784)
            np.savez(path, x=pixels / np.float32(255), y=_read(f"{prefix}-labels-idx1-ubyte.gz", header=8))
    return paths


def mlp(inputs: int, hidden: int, outputs: int) -> tuple[Path, Path]:
    """A classifier with one hidden layer: its `.keras` file, and that file exported."""
    CACHE.mkdir(parents=True, exist_ok=True)
    keras_file, exported = (CACHE / f"mlp-{inputs}-{hidden}-{outputs}.{end}" for end in ("keras", "tflite"))
    if not exported.exists():
        arguments = map(str, (inputs, hidden, outputs, keras_file, exported))
        subprocess.run([sys.executable, "-c", _MAKE_MODEL, *arguments], check=True, capture_output=True)
    return keras_file, exported


def _read(name: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((_DEBIAN / name).read_bytes()), np.uint8, offset=header)
