"""A training step on one thread: Umbel's trainer beside Keras's train_on_batch and a tf.function.

All take SGD steps on batches of 32, and only Umbel's time includes drawing the batch. Each side has a process
of its own, so that its peak memory is its own. They take turns of 20 steps, so that a busy machine slows them
alike, and a time is the least processor time of 25 turns. Export is timed with TensorFlow already imported,
beside its own conversion of the same model for inference only.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
from packaging.requirements import Requirement

from tests.support.deployment import megabytes

from .rows import Row, table

MODELS = {"mlp": "MLP 784-128-10", "cnn": "CNN 32, 64, dense 128", "sensor": "Conv1D 32, 64 on 128 x 6"}
PEERS = {"keras": "Keras train_on_batch", "function": "tf.function"}
BATCH, STEPS, TURNS, CLASSES, RATE = 32, 20, 25, 10, 0.01
_THREADS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"


def run() -> list[Row]:
    rows = []
    with TemporaryDirectory() as folder:
        with _worker("export", folder) as ask:
            exports = ask()
        for name, title in MODELS.items():
            results = _take_turns(f"{folder}/{name}")
            step, memory = results.pop("umbel")
            for side, (peer_step, _) in results.items():
                floor = 4 if (name, side) == ("mlp", "keras") else 1
                rows.append(Row(f"{title}: a step", step, "ms", PEERS[side], peer_step, floor))
            leanest = min(results, key=lambda side: results[side][1])
            rows.append(Row(f"{title}: peak memory", memory, "MB", PEERS[leanest], results[leanest][1], 5))
            rows.append(Row(f"{title}: export", exports[name][0], "s", "TFLiteConverter", exports[name][1]))
    ours, theirs = _installed("ai-edge-litert", "msgpack", "numpy"), _installed("tensorflow", "keras")
    return [*rows, Row("The trainer's dependencies, installed", ours, "MB", "TensorFlow and Keras", theirs)]


def _take_turns(path: str) -> dict[str, tuple[float, float]]:
    """Each side's milliseconds a step and peak megabytes. The first turn warms up."""
    with ExitStack() as stack:
        sides = {side: stack.enter_context(_worker(side, path)) for side in ("umbel", *PEERS)}
        turns = [{side: ask() for side, ask in sides.items()} for _ in range(1 + TURNS)][1:]
    return {side: (min(turn[side][0] for turn in turns), turns[-1][side][1]) for side in sides}


@contextmanager
def _worker(task: str, path: str) -> Iterator[Callable[[], Any]]:
    """A process that does its task once each time that it is asked."""
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(
            [sys.executable, "-m", "benchmarks.edge_step", task, path],
            env=os.environ | dict.fromkeys(_THREADS, "1"),
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):

        def ask() -> Any:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                log.seek(0)
                raise RuntimeError(log.read())
            return json.loads(answer)

        yield ask


def _export(folder: str) -> dict[str, tuple[float, float]]:
    import keras
    import tensorflow as tf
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

    def both(name: str) -> tuple[float, float]:
        model = keras.Sequential([*stacks[name], Dense(CLASSES)])
        model.save(f"{folder}/{name}.keras")
        ours = _seconds(lambda: export(model, f"{folder}/{name}.tflite", BATCH))
        return ours, _seconds(lambda: tf.lite.TFLiteConverter.from_keras_model(model).convert())

    with redirect_stdout(sys.stderr):
        both("mlp")  # Each imports more on its first use.
        return {name: both(name) for name in stacks}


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

    model: Any = keras.saving.load_model(f"{path}.keras")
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


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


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


def _serve(task: str, path: str) -> None:
    steps = None if task == "export" else _umbel_steps(path) if task == "umbel" else _peer_steps(task, path)
    for _ in sys.stdin:
        answer = (_seconds(steps) * 1000 / STEPS, megabytes("self", "VmHWM")) if steps else _export(path)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        _serve(*sys.argv[1:])
    else:
        print(table(run()))
