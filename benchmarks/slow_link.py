"""Real processes over TLS, through a proxy on loopback that gives each device a link of 40 ms round trips
and 100 Mbit/s each way. The latency bound is the timed round trips times 40 ms. The bandwidth bound is the
time that the busiest direction of the busiest link needs for its bytes. The same run without the proxy shows
how long its processes compute on these cores.

W1 is logistic regression on 100,000 rows by 100 columns in batches of 1,024. What does not depend on the
model travels while a step waits, so its target is 1.25 times the larger bound.

Cluster vectors travel [in pieces](protocols.md#cluster-gossip), and the time includes the final average. No
transfer can overlap training, which needs the last result and yields the next vector. Here 12 devices share
the machine's cores for it, so a cluster job's target adds the time without the proxy. The larger jobs keep
their centres: if those changed, their traffic would be spread over all links, and the bound would say little.
"""

import tempfile
from pathlib import Path

from tests.support.deployment import Deployment, reserve_port
from umbel.protocol.model_file import ModelFile

from . import fashion
from .against_flower import A2
from .delay import SlowProxy
from .rows import Row, table
from .tables import examples, write_job
from .vertical import WORKLOADS, job_for, two_tables

ROUND_TRIP, BITS_A_SECOND = 0.040, 100e6
SLACK = 1.25


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        a2 = {"hidden": A2["hidden"], "rounds": A2["rounds"], "centres": "kept"}
        return [
            *_vertical(folder),
            *_cluster(folder, hidden=64, rounds=20, local_steps=20),
            *_cluster(folder, **a2, local_steps=1),
            *_cluster(folder, **a2, local_steps=20),
        ]


def _vertical(scratch: Path) -> list[Row]:
    rows, settings = WORKLOADS["W1"]
    files = two_tables(scratch, rows)
    return _rows("W1, 3 epochs", scratch, job_for(scratch, files, settings), files, computes_apart=False)


def _cluster(scratch: Path, hidden: int, rounds: int, local_steps: int, **more: str) -> list[Row]:
    data, model = examples(scratch / "rows.npz", rows=640, columns=784), fashion.mlp(784, hidden, 10)[1]
    job = write_job(
        scratch, {"model": model, "devices": 12, "rounds": rounds, "local_steps": local_steps, **more}
    )
    files = {f"device-{index}": data for index in range(12)}
    weights = ModelFile(model.read_bytes()).initial.size
    steps = f"{local_steps} step{'s' * (local_steps > 1)}"
    work = f"12 devices, {weights:,} weights, {rounds} rounds of {steps}"
    return _rows(work, scratch, job, files, computes_apart=True)


def _rows(work: str, scratch: Path, job: Path, files: dict[str, Path], computes_apart: bool) -> list[Row]:
    seconds, round_trips, busiest = _through_proxy(scratch, job, files)
    latency, bandwidth = round_trips * ROUND_TRIP, busiest * 8 / BITS_A_SECOND
    with Deployment(tempfile.mkdtemp(dir=scratch)) as deployment:
        direct = _train(deployment, job, files)
    return [
        Row(work, seconds, "s", limit=SLACK * max(latency, bandwidth) + computes_apart * direct),
        Row("... latency bound", latency, "s"),
        Row("... bandwidth bound", bandwidth, "s"),
        Row("... without the proxy", direct, "s"),
    ]


def _through_proxy(scratch: Path, job: Path, files: dict[str, Path]) -> tuple[float, int, int]:
    """The seconds, the round trips in them, and the bytes of the busiest direction of the busiest link."""
    with (
        Deployment(tempfile.mkdtemp(dir=scratch)) as deployment,
        reserve_port() as behind,
        SlowProxy(deployment.port, behind.getsockname()[1], ROUND_TRIP, BITS_A_SECOND) as proxy,
    ):
        seconds = _train(deployment, job, files, "--listen", f"127.0.0.1:{proxy.upstream}")
        *_, before, last = history = deployment.history
        each = last["round_trips"] - before["round_trips"]
        averaging = "round" in last  # takes as many as a round
        return seconds, each * (len(history) + averaging), max(proxy.carried)


def _train(deployment: Deployment, job: Path, files: dict[str, Path], *options: str) -> float:
    deployment.serve(job, *options)
    for name, path in files.items():
        deployment.join(name, path)
    result = deployment.finish()
    return result["train_seconds"]


if __name__ == "__main__":
    print(table(run()))
