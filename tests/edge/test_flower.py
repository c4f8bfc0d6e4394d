"""The trainer in an ordinary Flower app, under Flower's own FedAvg."""

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg

from support.models import exported
from umbel.edge import Optimizer, Trainer
from umbel.server.simulation.grid import LocalGrid


def test_fedavg_trains_through_the_trainer():
    trainer, rng, app = Trainer(exported("tiny")), np.random.default_rng(0), ClientApp()
    model = trainer.model
    x = rng.normal(size=(4, 100, 4))
    y = x[..., :3].argmax(-1)

    @app.train()
    def train(message, context):
        mine = context.node_config["partition-id"]
        weights = model.vector(message.content["arrays"].to_numpy_ndarrays())
        weights, score = trainer.fit(weights, x[mine], y[mine], 30, 16, Optimizer("sgd", 0.2), rng)
        metrics = MetricRecord({"loss": score.loss, "num-examples": len(x[mine])})
        content = RecordDict({"arrays": ArrayRecord(model.arrays(weights)), "metrics": metrics})
        return Message(content, reply_to=message)

    with LocalGrid(app, 3) as grid:
        result = FedAvg(fraction_evaluate=0).start(grid, ArrayRecord(model.arrays(model.initial)), 5)
    assert trainer.evaluate(model.vector(result.arrays.to_numpy_ndarrays()), x[3], y[3]).accuracy > 0.85
