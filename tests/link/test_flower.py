"""Flower's own strategy and an ordinary ClientApp, which know nothing of Umbel."""

import sys
from pathlib import Path

import numpy as np
import pytest
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg

TRUTH = np.array([1.0, -2.0, 0.5])

app = ClientApp()


@app.train()
def train(message, context):
    (weights,) = message.content["arrays"].to_numpy_ndarrays()
    x = np.random.default_rng(context.node_config["seed"]).normal(size=(50, 3))
    for _ in range(10):
        weights = weights - 0.2 * x.T @ (x @ weights - x @ TRUTH) / len(x)
    memory = context.state.setdefault("memory", ConfigRecord({"rounds": 0}))
    memory["rounds"] += 1
    metrics = MetricRecord({"num-examples": len(x), "rounds": memory["rounds"]})
    return Message(RecordDict({"arrays": ArrayRecord([weights]), "metrics": metrics}), reply_to=message)


@app.query("secret")
def fail(message, context):
    raise ValueError("row 7 holds Ada")


def test_fedavg_trains_over_the_link(tmp_path):
    from support.deployment import Deployment
    from umbel.server.link import LinkGrid

    with Deployment(tmp_path) as deployment:
        this = sys.executable, "-P", Path(__file__)
        nodes = [
            deployment.start("node", deployment.invite, deployment.home(seed), seed, umbel=this)
            for seed in "12"
        ]
        with LinkGrid(deployment.server_home) as grid:
            result = FedAvg(fraction_evaluate=0).start(grid, ArrayRecord([np.zeros(3)]), num_rounds=5)
            (failure,) = grid.send_and_receive(
                [Message(RecordDict(), grid.get_node_ids()[0], "query.secret")]
            )
        assert [node.wait() for node in nodes] == [0, 0]
    assert result.arrays.to_numpy_ndarrays()[0] == pytest.approx(TRUTH, abs=0.01)
    assert result.train_metrics_clientapp[5]["rounds"] == 5
    assert failure.error.reason == "The ClientApp raised ValueError."


if __name__ == "__main__":
    from umbel.client.link import run_client_app

    run_client_app(app, sys.argv[1], sys.argv[2], node_config={"seed": int(sys.argv[3])})
