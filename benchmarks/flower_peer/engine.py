"""Flower's simulation engine at its fastest here: an actor for each core, and no SuperLink to start."""

from collections.abc import Callable

from flwr.app import Context
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.simulation import run_simulation

from tests.support import loopback


def simulate(
    serve: Callable[[Grid, Context], dict[str, float]], app: ClientApp, nodes: int
) -> dict[str, float]:
    loopback.check_inside()
    server, figures = ServerApp(), {}
    server.main()(lambda grid, context: figures.update(serve(grid, context)))
    run_simulation(server, app, nodes, backend_config={"client_resources": {"num_cpus": 1, "num_gpus": 0}})
    return figures
