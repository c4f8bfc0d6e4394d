"""FedAvg of a Keras model, with no privacy, tuned well past Flower's own example.

An actor loads the data and builds the model once, and a device's local steps are one `tf.function`.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg

from .engine import simulate

logging.getLogger("flwr").setLevel(logging.ERROR)

app = ClientApp()


@app.train()
def train(message: Message, context: Context) -> Message:
    job: Any = message.content["config"]
    x, y = _rows(job["data"])
    own = np.arange(int(context.node_config["partition-id"]), len(y), job["devices"])
    batches = np.random.default_rng().choice(own, (job["local_steps"], job["batch_size"]))
    weights = message.content.array_records["arrays"].to_numpy_ndarrays()
    trained = _trainer(job["model"], job["learning_rate"])(weights, x[batches], y[batches])
    arrays, metrics = ArrayRecord([w.numpy() for w in trained]), MetricRecord({"num-examples": len(own)})
    return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=message)


def main(job: dict[str, Any]) -> dict[str, float]:
    def serve(grid: Grid, _: Context) -> dict[str, float]:
        model: Any = keras.saving.load_model(job["model"])
        strategy = FedAvg(
            fraction_evaluate=0, min_train_nodes=job["devices"], min_available_nodes=job["devices"]
        )
        result = strategy.start(
            grid, ArrayRecord(model.get_weights()), job["rounds"], 3600, ConfigRecord(job)
        )
        model.set_weights(result.arrays.to_numpy_ndarrays())
        x, y = _rows(job["test"])
        return {"accuracy": float(np.mean(np.argmax(model(x), axis=1) == y))}

    return simulate(serve, app, job["devices"])


@cache
def _rows(path: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(path) as arrays:
        return arrays["x"], arrays["y"].astype(np.int32)


@cache
def _trainer(path: str, rate: float) -> Callable[..., Any]:
    model: Any = keras.saving.load_model(path)

    @tf.function(jit_compile=True)
    def steps(weights: list[Any], xs: Any, ys: Any) -> list[Any]:
        for step in tf.range(len(xs)):
            with tf.GradientTape() as tape:
                tape.watch(weights)
                chances, _ = model.stateless_call(weights, [], xs[step])
                loss: Any = keras.losses.SparseCategoricalCrossentropy()(ys[step], chances)
            gradients: Any = tape.gradient(loss, weights)
            weights = [weight - rate * gradients[index] for index, weight in enumerate(weights)]
        return weights

    return steps
