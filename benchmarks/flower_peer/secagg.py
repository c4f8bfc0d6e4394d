"""SecAgg+ with no training: each device answers with the parameters that it was sent."""

import logging
import sys
import time
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from flwr.app import Array, ConfigRecord, Context, Message, RecordDict
from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays
from flwr.server import LegacyContext, ServerConfig
from flwr.server.strategy import FedAvg
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.serverapp import Grid

logging.getLogger("flwr").setLevel(logging.ERROR)


class _Idle(NumPyClient):
    def fit(self, parameters: Any, config: Any) -> Any:
        return parameters, 1, {}


class _Checked(FedAvg):
    """SecAgg+ gives up on a round without raising, which would be quick."""

    complete_rounds = 0

    def aggregate_fit(self, server_round: int, results: Any, failures: Any) -> Any:
        self.complete_rounds += len(results) == self.min_fit_clients
        self.mean = results[0][1].parameters  # every result holds it, so FedAvg has nothing to add
        return self.mean, {}


app = ClientApp(lambda context: _Idle().to_client(), mods=[secaggplus_mod])


def serve(
    devices: int, parameters: int, rounds: int, shares: int, grid: Grid, context: Context
) -> dict[str, float]:
    """The seconds and bytes of a round, once every device is up."""
    while len(list(grid.get_node_ids())) < devices:
        time.sleep(0.1)
    greetings = [
        Message(RecordDict({"getpropertiesins.config": ConfigRecord()}), node, "get_properties")
        for node in grid.get_node_ids()
    ]
    assert all(reply.has_content() for reply in grid.send_and_receive(greetings))
    spent, exchange = {"seconds": 0.0, "bytes": 0.0}, grid.send_and_receive
    workflow = SecAggPlusWorkflow(shares, shares // 2 + 1, max_weight=1)

    def counted(messages: Iterable[Message], timeout: float | None = None) -> list[Message]:
        spent["bytes"] += _size(messages := list(messages))
        spent["bytes"] += _size(replies := list(exchange(messages, timeout=timeout)))
        return replies

    def timed(grid: Grid, context: Context) -> None:
        start = time.perf_counter()
        workflow(grid, context)
        spent["seconds"] += time.perf_counter() - start

    grid.send_and_receive = counted
    initial = np.random.default_rng(0).uniform(-1, 1, parameters).astype(np.float32)
    strategy = _Checked(
        fraction_evaluate=0,
        min_fit_clients=devices,
        min_available_clients=devices,
        initial_parameters=ndarrays_to_parameters([initial]),
    )
    DefaultWorkflow(timed)(grid, LegacyContext(context, ServerConfig(rounds), strategy))
    assert strategy.complete_rounds == rounds
    assert np.allclose(parameters_to_ndarrays(strategy.mean)[0], initial, atol=1e-3)
    return {name: total / rounds for name, total in spent.items()}


def main(devices: int, parameters: int, rounds: int, shares: int) -> dict[str, float]:
    from .engine import simulate

    return simulate(partial(serve, devices, parameters, rounds, shares), app, devices)


def _size(messages: list[Message]) -> int:
    """The arrays, keys and shares. Flower's own `count_bytes` fails on SecAgg+'s empty lists."""
    values = [
        value for message in messages for record in message.content.values() for value in record.values()
    ]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return sum(
        len(item.data if isinstance(item, Array) else item)
        for item in items
        if isinstance(item, Array | bytes)
    )


if __name__ == "__main__":
    from umbel.client.link import run_client_app

    run_client_app(app, invite=sys.argv[1], home=sys.argv[2])
