"""Real processes over TLS, through a proxy on loopback that gives each device a link of 40 ms round trips
and 100 Mbit/s each way. The latency bound is the run's round trips times 40 ms. The bandwidth bound is the
time that the busiest direction of the busiest link needs for its bytes. W1 is logistic regression on 100,000
rows by 100 columns in batches of 1,024; what does not depend on the model travels while a step waits, so its
target is 1.25 times the larger bound. In a cluster round each hop needs the whole of the one before, and the
busy link changes with the centres, so its time is nearer to a sum over the hops."""

import tempfile
from pathlib import Path
from typing import Any

from tests.support.deployment import Deployment, reserve_port

from . import fashion
from .delay import SlowProxy
from .rows import Row, table
from .tables import examples, write_job
from .vertical import WORKLOADS, job_for, two_tables

ROUND_TRIP, BITS_A_SECOND = 0.040, 100e6


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        return [*_vertical(Path(scratch)), *_cluster(Path(scratch))]


def _vertical(scratch: Path) -> list[Row]:
    rows, settings = WORKLOADS["W1"]
    files = two_tables(scratch, rows)
    return _rows("W1, 3 epochs", scratch, job_for(scratch, files, settings), files, slack=1.25)


def _cluster(scratch: Path) -> list[Row]:
    data = examples(scratch / "rows.npz", rows=640, columns=784)
    job = write_job(scratch, {"model": fashion.mlp(784, 64, 10)[1], "devices": 12, "rounds": 20})
    files = {f"device-{index}": data for index in range(12)}
    return _rows("12 devices, 50,890 weights, 20 rounds", scratch, job, files, slack=None)


def _rows(work: str, scratch: Path, job: Path, files: dict[str, Path], slack: float | None) -> list[Row]:
    result, busiest = _through_proxy(scratch, job, files)
    latency, bandwidth = result["round_trips"] * ROUND_TRIP, busiest * 8 / BITS_A_SECOND
    return [
        Row(work, result["train_seconds"], "s", limit=slack and slack * max(latency, bandwidth)),
        Row(f"{work}: latency bound", latency, "s"),
        Row(f"{work}: bandwidth bound", bandwidth, "s"),
    ]


def _through_proxy(scratch: Path, job: Path, files: dict[str, Path]) -> tuple[dict[str, Any], int]:
    with (
        Deployment(tempfile.mkdtemp(dir=scratch)) as deployment,
        reserve_port() as behind,
        SlowProxy(deployment.port, behind.getsockname()[1], ROUND_TRIP, BITS_A_SECOND) as proxy,
    ):
        deployment.serve(job, "--listen", f"127.0.0.1:{proxy.upstream}")
        for name, path in files.items():
            deployment.join(name, path)
        result = deployment.finish()
        if result["strategy"] == "vertical":  # matching is not part of the training time
            *_, before, last = deployment.history
            result["round_trips"] = (last["round_trips"] - before["round_trips"]) * last["epoch"]
        return result, max(proxy.carried)


if __name__ == "__main__":
    print(table(run()))
