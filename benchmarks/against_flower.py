"""Cluster gossip beside Flower."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.deployment import Deployment

from . import fashion

A1 = {"devices": 100, "hidden": 126, "rounds": 10}
A2 = {"devices": 12, "hidden": 1258, "rounds": 10}


def umbel_simulated(devices: int, hidden: int, rounds: int) -> dict[str, float]:
    from umbel.server import simulate

    with tempfile.TemporaryDirectory() as scratch:
        job = _aggregation_job(devices, hidden, rounds) | {"simulate": {"data": _rows(Path(scratch), devices)}}
        return _a_round(simulate(job, out=Path(scratch, "run"), quiet=True).history, devices)


def umbel_served(devices: int, hidden: int, rounds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch, Deployment(scratch) as deployment:
        job, settings = Path(scratch, "job.toml"), _aggregation_job(devices, hidden, rounds)
        job.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
        deployment.serve(job)
        rows = _rows(Path(scratch), 1)
        for index in range(devices):
            deployment.join(f"device-{index}", rows)
        deployment.finish()
        return _a_round(deployment.history, devices)


def _aggregation_job(devices: int, hidden: int, rounds: int) -> dict[str, Any]:
    """Umbel cannot skip training, so each device takes one step."""
    model = str(fashion.mlp(784, hidden, 10)[1])
    return {"model": model, "devices": devices, "rounds": rounds, "local_steps": 1, "learning_rate": 0.01}


def _rows(folder: Path, devices: int) -> Path:
    rng, path, count = np.random.default_rng(0), folder / "rows.npz", 32 * devices
    np.savez(path, x=rng.random((count, 784), np.float32), y=rng.integers(10, size=count))
    return path


def _a_round(history: list[dict[str, Any]], devices: int) -> dict[str, float]:
    assert all(entry["contributors"] == devices for entry in history)
    last, rounds = history[-1], len(history)
    return {"seconds": last["seconds"] / rounds, "bytes": (last["bytes_up"] + last["bytes_down"]) / rounds}


if __name__ == "__main__":
    print({"a1": lambda: umbel_simulated(**A1), "a2": lambda: umbel_served(**A2)}[sys.argv[1]]())
