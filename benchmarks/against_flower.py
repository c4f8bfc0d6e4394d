"""Cluster gossip and the link beside Flower, which installs from the registry into its own environment.

A1 and A2 are means over rounds, the first included, once every device is up. SecAgg+ does no training;
Umbel cannot skip it, so each of its devices takes one step, and on the link writes a checkpoint. A2 has a
process for each participant on both sides, and runs SecAgg+ in Umbel's environment, to share the TLS link.
Bytes are the contents of the messages.

The Fashion-MNIST command trains 784-64-10 for 20 steps of 32 rows a round, and is timed from start to exit.
The sides take turns, and each has the best of three. Umbel starts from an exported model, or exports first.
Flower has an actor for each core, which keeps the model and data, and runs a device's steps as one compiled
`tf.function`. Its round trip is timed on a SuperLink without TLS, with its polling as short as it allows.

The trust differs. SecAgg+ shows the server the fleet's sum each round and shows devices nothing more, and
with 13 shares it withstands the server together with 6 of a device's neighbours. Umbel shows the server
only the final model, and each centre sums of a few devices, so the server and the rest of a device's
cluster together can find its update. FedAvg shows the server every update.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

from tests.support.deployment import Deployment

from . import fashion, flower_peer
from .link import round_trip_seconds
from .rows import Row, table
from .tables import examples, write_job

A1 = {"devices": 100, "hidden": 126, "rounds": 10}
A2 = {"devices": 12, "hidden": 1258, "rounds": 10}
_SHARES, _FEW_SHARES = 13, 5
_FASHION = {"devices": 100, "rounds": 20, "local_steps": 20, "batch_size": 32, "learning_rate": 0.1}

Figures = dict[str, float]


def run() -> list[Row]:
    return [*simulated(), *served(), *whole_command(), *round_trip()]


def simulated() -> list[Row]:
    ours, name = umbel_simulated(**A1), f"SecAgg+ on Ray, {_SHARES} shares"
    theirs = flower_peer.measure("secagg", A1["devices"], _weights(A1["hidden"]), A1["rounds"], _SHARES)
    work = "A1: a round of 100 simulated devices, 100,000 weights"
    return [
        Row(work, ours["seconds"], "s", name, theirs["seconds"], floor=20),
        Row("Its traffic", ours["bytes"] / 1e6, "MB", name, theirs["bytes"] / 1e6, floor=1),
    ]


def served() -> list[Row]:
    ours, shares = umbel_served(**A2)["seconds"], min(_SHARES, A2["devices"])
    full, few = (_secagg_served(**A2, shares=count)["seconds"] for count in (shares, _FEW_SHARES))
    work = "A2: a round of 12 devices over TLS, 1,000,000 weights"
    return [
        Row(work, ours, "s", f"SecAgg+ on the same link, {shares} shares", full, floor=3),
        Row("The same", ours, "s", f"SecAgg+ cut to {_FEW_SHARES} shares", few),
    ]


def whole_command() -> list[Row]:
    (keras_file, exported), (train, test) = fashion.mlp(784, 64, 10), fashion.files()
    data = {"data": str(train), "test": str(test)}

    def umbel(model: Path, **changes: int) -> Figures:
        with tempfile.TemporaryDirectory() as scratch:
            settings = _FASHION | changes | {"model": str(model)} | {f"simulate.{k}": data[k] for k in data}
            command = [*Deployment.UMBEL, "simulate", write_job(Path(scratch), settings), "--out", "run"]
            subprocess.run(command, cwd=scratch, check=True, capture_output=True)
            return json.loads(Path(scratch, "run", "result.json").read_text())["metrics"]

    def flower(**changes: int) -> Figures:
        return flower_peer.measure(
            "fedavg", _FASHION | changes | data | {"model": str(keras_file)}, keras=True
        )

    flower(rounds=1)  # untimed, to install, compile to bytecode and fill the disk's cache
    umbel(exported, rounds=1)
    sides = [lambda: umbel(exported), lambda: umbel(keras_file), flower]
    turns = [[_timed(side) for side in sides] for _ in range(3)]
    ours, exporting, theirs = (min(runs, key=itemgetter("seconds")) for runs in zip(*turns, strict=True))
    name = "FedAvg with Keras on Ray"
    accuracy, beside = 100 * ours["accuracy"], 100 * theirs["accuracy"]
    work = "100 devices, 20 rounds of Fashion-MNIST, whole command"
    return [
        Row(work, ours["seconds"], "s", name, theirs["seconds"], floor=5),
        Row("The same, from the `.keras` file", exporting["seconds"], "s", name, theirs["seconds"], floor=5),
        Row("Its test accuracy", accuracy, "%", name, beside, limit=beside - 1, higher=True),
    ]


def round_trip() -> list[Row]:
    ours, theirs = round_trip_seconds(), flower_peer.measure("round_trip", 5)["seconds"]
    return [Row("A round trip with two devices", ours * 1e3, "ms", "Stock Flower", theirs * 1e3, floor=1000)]


def umbel_simulated(devices: int, hidden: int, rounds: int) -> Figures:
    from umbel.server import simulate

    with tempfile.TemporaryDirectory() as scratch:
        rows = examples(Path(scratch, "rows.npz"), 32 * devices, 784)
        job = _aggregation(devices, hidden, rounds) | {"simulate": {"data": rows}}
        return _a_round(simulate(job, out=Path(scratch, "run"), quiet=True).history, devices)


def umbel_served(devices: int, hidden: int, rounds: int) -> Figures:
    with tempfile.TemporaryDirectory() as scratch, Deployment(scratch) as deployment:
        deployment.serve(write_job(Path(scratch), _aggregation(devices, hidden, rounds)))
        rows = examples(Path(scratch, "rows.npz"), 32, 784)
        for index in range(devices):
            deployment.join(f"device-{index}", rows)
        deployment.finish()
        return _a_round(deployment.history, devices)


def _secagg_served(devices: int, hidden: int, rounds: int, shares: int) -> Figures:
    from umbel.server.link import LinkGrid

    from .flower_peer import secagg

    device = sys.executable, "-m", secagg.__name__
    with (
        tempfile.TemporaryDirectory() as scratch,
        Deployment(scratch) as deployment,
        LinkGrid(deployment.server_home) as grid,
    ):
        for index in range(devices):
            deployment.start("device", deployment.invite, deployment.home(str(index)), umbel=device)
        return secagg.serve(devices, _weights(hidden), rounds, shares, grid, grid.context())


def _weights(hidden: int) -> int:
    return (784 + 1) * hidden + (hidden + 1) * 10


def _aggregation(devices: int, hidden: int, rounds: int) -> dict[str, Any]:
    model = str(fashion.mlp(784, hidden, 10)[1])
    return {"model": model, "devices": devices, "rounds": rounds, "local_steps": 1, "learning_rate": 0.01}


def _a_round(history: list[dict[str, Any]], devices: int) -> Figures:
    assert all(entry["contributors"] == devices for entry in history)
    last, rounds = history[-1], len(history)
    return {"seconds": last["seconds"] / rounds, "bytes": (last["bytes_up"] + last["bytes_down"]) / rounds}


def _timed(work: Callable[[], Figures]) -> Figures:
    start = time.perf_counter()
    return work() | {"seconds": time.perf_counter() - start}


if __name__ == "__main__":
    alone = {"a1": lambda: umbel_simulated(**A1), "a2": lambda: umbel_served(**A2)}  # for a profiler
    print(alone[sys.argv[1]]() if sys.argv[1:] else table(run()))
