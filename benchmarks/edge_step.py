"""A training step on one thread: Umbel's trainer beside Keras's train_on_batch and a tf.function.

Each side runs in a process of its own, so that its peak memory is its own. All take SGD steps on batches of
32. Only Umbel's time includes drawing the batch.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from packaging.requirements import Requirement

from .rows import Row, table

MODELS = {"mlp": "MLP 784-128-10", "cnn": "CNN 32, 64, dense 128", "sensor": "Conv1D 32, 64 on 128 x 6"}
PEERS = {"keras": "Keras train_on_batch", "function": "tf.function"}
BATCH, STEPS, CLASSES, RATE, SECONDS = 32, 20, 10, 0.01, 2


def run() -> list[Row]:
    rows = []
    with TemporaryDirectory() as folder:
        _in_subprocess("export", folder)
        for name, title in MODELS.items():
            results = {side: _in_subprocess(side, f"{folder}/{name}") for side in ("umbel", *PEERS)}
            step, memory = results.pop("umbel")
            for side, (peer_step, _) in results.items():
                floor = 4 if (name, side) == ("mlp", "keras") else 1
                rows.append(Row(f"{title}: a step", step, "ms", PEERS[side], peer_step, floor))
            leanest = min(results, key=lambda side: results[side][1])
            rows.append(Row(f"{title}: peak memory", memory, "MB", PEERS[leanest], results[leanest][1], 5))
    ours, theirs = _installed("ai-edge-litert", "msgpack", "numpy"), _installed("tensorflow", "keras")
    return [*rows, Row("The trainer's dependencies, installed", ours, "MB", "TensorFlow and Keras", theirs)]


def _in_subprocess(task: str, path: str) -> Any:
    threads = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.edge_step", task, path],
        env=os.environ | dict.fromkeys(threads, "1"),
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def _export(folder: str) -> None:
    import keras
    from keras.layers import (
        Conv1D,
        Conv2D,
        Dense,
        Flatten,
        GlobalAveragePooling1D,
        MaxPooling1D,
        MaxPooling2D,
    )

    from umbel.edge import export

    stacks = {
        "mlp": [keras.Input((784,)), Dense(128, activation="relu")],
        "cnn": [
            keras.Input((28, 28, 1)),
            Conv2D(32, 3, activation="relu"),
            MaxPooling2D(),
            Conv2D(64, 3, activation="relu"),
            MaxPooling2D(),
            Flatten(),
            Dense(128, activation="relu"),
        ],
        "sensor": [
            keras.Input((128, 6)),
            Conv1D(32, 5, activation="relu"),
            MaxPooling1D(),
            Conv1D(64, 5, activation="relu"),
            GlobalAveragePooling1D(),
        ],
    }
    for name, stack in stacks.items():
        model = keras.Sequential([*stack, Dense(CLASSES)])
        model.save(f"{folder}/{name}.keras")
        export(model, f"{folder}/{name}.tflite", BATCH)


def _data(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.random((STEPS * BATCH, *shape), np.float32), rng.integers(CLASSES, size=STEPS * BATCH)


def _umbel_steps(path: str) -> Callable[[], object]:
    from umbel.edge import Optimizer, Trainer

    trainer, optimizer, rng = Trainer(f"{path}.tflite"), Optimizer("sgd", RATE), np.random.default_rng(0)
    x, y = _data(trainer.model.input_shape)
    return lambda: trainer.fit(trainer.model.initial, x, y, STEPS, BATCH, optimizer, rng)


def _peer_steps(side: str, path: str) -> Callable[[], object]:
    import keras
    import tensorflow as tf

    model = keras.saving.load_model(f"{path}.keras")
    model.compile(keras.optimizers.SGD(RATE), keras.losses.SparseCategoricalCrossentropy(from_logits=True))

    @tf.function
    def function(x: Any, y: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, model(x, training=True)))
        variables = model.trainable_variables
        for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
            variable.assign_sub(RATE * gradient)
        return loss

    step = model.train_on_batch if side == "keras" else function
    parts = (map(tf.constant, np.split(array, STEPS)) for array in _data(model.input_shape[1:]))
    batches = list(zip(*parts, strict=True))
    return lambda: [step(x, y) for x, y in batches]


def _measure(steps: Callable[[], object]) -> tuple[float, float]:
    """The median milliseconds of processor time a step, and the peak megabytes."""
    steps()
    times = []
    while sum(times) < SECONDS:
        start = time.process_time()
        steps()
        times.append(time.process_time() - start)
    # Not getrusage, whose peak is inherited from the parent process.
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return float(np.median(times)) * 1000 / STEPS, int(kilobytes) * 1024 / 1e6


def _installed(*names: str) -> float:
    """The megabytes of these packages and all that they require."""
    files, waiting, seen = set(), list(names), set()
    while waiting:
        package = distribution(waiting.pop())
        if package.name not in seen:
            seen.add(package.name)
            files |= {Path(str(file.locate())) for file in package.files or []}
            needs = map(Requirement, package.requires or [])
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return sum(file.stat().st_size for file in files if file.exists()) / 1e6


def _task(task: str, path: str) -> object:
    if task == "export":
        return _export(path)
    return _measure(_umbel_steps(path) if task == "umbel" else _peer_steps(task, path))


if __name__ == "__main__":
    print(json.dumps(_task(*sys.argv[1:])) if sys.argv[1:] else table(run()))
