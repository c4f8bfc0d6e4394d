"""The same made-up jobs as above, inside a loopback-only network namespace. Ray's times are for the whole
`umbel simulate --engine ray` command, Ray's own start included. Stock Flower's are for `flwr run` on a
SuperLink with three SuperNodes, from their start. Nearly all of that is polling and starting a process for
each message."""

import json
import sys
import time
from pathlib import Path

from tests.support import loopback
from tests.support.deployment import Deployment
from tests.support.superlink import SuperLink

from .rows import Row, table
from .tables import cluster_job, vertical_job
from .wide import sized

_ROOT = Path(__file__).parents[1]


def run() -> list[Row]:
    return [
        *sized(
            "Ray, 5 rounds of 100,000 weights: {:,} devices",
            lambda folder, devices: _on_ray(cluster_job(folder, devices, 100_000, 5)),
            (10, 100, 1000),
        ),
        *sized(
            "Ray, vertical, 3 epochs of 100 columns: {:,} rows",
            lambda folder, rows: _on_ray(vertical_job(folder, rows)),
            (500, 20_000, 200_000),
        ),
        *sized("Stock Flower, one round: {:,} weights", _on_stock_flower, (10_000, 1_000_000, 10_000_000)),
    ]


def _on_ray(job: Path) -> float:
    return _isolated(job.parent, *Deployment.UMBEL, "simulate", job, "--out", "run", "--engine", "ray")


def _on_stock_flower(folder: Path, weights: int) -> float:
    cluster_job(folder, 3, weights, 1, min_group=1, round_timeout=600)
    _isolated(folder, *Deployment.UMBEL, "init", "federation", "--address", "127.0.0.1:9093")
    return _isolated(folder, sys.executable, "-m", __spec__.name, "flwr-run")


def _isolated(folder: Path, *command: object) -> float:
    start = time.perf_counter()
    done = loopback.run(command, {"PYTHONPATH": _ROOT}, folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - start


def _flwr_run() -> None:
    link = SuperLink("cluster")
    for name in "abc":
        config = {"invite": "federation/invite.txt", "data": "rows.npz", "min-group": 1}
        link.add_node(name, config | {"name": name, "home": f"homes/{name}"})
    run = link.run(_ROOT / "examples/flower_app", "-c", 'job="job.toml" out="run"')
    run.wait(patience=1800)
    assert json.loads(Path("run/result.json").read_text())["model_changed"], run.log


if __name__ == "__main__":
    _flwr_run() if sys.argv[1:] else print(table(run()))
