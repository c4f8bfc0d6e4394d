"""`umbel simulate`, which plays the server and both parties in one process, on one core. Each party has 50 of
100 made-up columns. W1 is logistic regression on 100,000 rows in batches of 1,024; W2 the same in batches of
128; W3 a 100-64-32-1 ReLU network on 20,000 rows in batches of 256. An epoch includes its metrics on 2,048
rows and its checkpoints. Bytes count once on their way to the server and once from it. The million rows use
default settings, and the command's memory holds both parties' tables. Matching covers checking, tagging and
intersecting the ids, one party after the other."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from .rows import Row, table
from .tables import party_tables, write_job

COLUMNS = 100
_SGD = {"model": "logistic", "learning_rate": 0.125, "validation": 0}
WORKLOADS: dict[str, tuple[int, dict[str, Any]]] = {
    "W1": (100_000, _SGD | {"batch_size": 1024, "epochs": 3}),
    "W2": (100_000, _SGD | {"batch_size": 128, "epochs": 2}),
    "W3": (20_000, _SGD | {"model": "mlp", "hidden": [64, 32], "batch_size": 256, "epochs": 2}),
}
# A child's `ru_maxrss` starts from its parent's, so the command reports its own peak.
_MEASURED = """
import atexit, runpy
from tests.support.deployment import megabytes
atexit.register(lambda: print(megabytes("self", "VmHWM")))
runpy.run_module("umbel.cli", run_name="__main__")
"""


def run() -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, (size, settings) in WORKLOADS.items():
            _, history, _ = _simulate(Path(scratch), size, settings)
            last = {key: value - history[-2][key] for key, value in history[-1].items()}
            rows += [
                Row(f"{name}, an epoch", history[-1]["seconds"] / len(history), "s"),
                Row(
                    f"{name}, an epoch of {size // settings['batch_size']} steps",
                    last["round_trips"],
                    "round trips",
                ),
                Row(f"{name}, an epoch's traffic", (last["bytes_up"] + last["bytes_down"]) / 1e6, "MB"),
            ]
        *_, tenth = _simulate(Path(scratch), 100_000, {"model": "logistic"})
        result, _, peak = _simulate(Path(scratch), 1_000_000, {"model": "logistic"})
    return [
        *rows,
        Row("100,000 rows by 100 columns, peak memory", tenth, "MB"),
        Row("1,000,000 rows by 100 columns, peak memory", peak, "MB", limit=10 * tenth),
        Row("1,000,000 rows by 100 columns, training", result["train_seconds"], "s"),
        Row("Matching 1,000,000 ids a side", result["match_seconds"], "s", limit=5),
    ]


def two_tables(scratch: Path, rows: int, columns: int = COLUMNS) -> dict[str, Path]:
    """Made once for each size."""
    folder = scratch / f"{rows}x{columns}"
    if not folder.exists():
        folder.mkdir()
        party_tables(folder, rows, columns, parties=2, classes=2)
    return {path.stem: path for path in sorted(folder.glob("party?.csv"))}


def job_for(folder: Path, files: dict[str, Path], settings: dict[str, Any]) -> Path:
    roles = {"strategy": "vertical", "parties": list(files), "label_party": "party0"}
    return write_job(
        folder, roles | settings | {f"simulate.data.{name}": path for name, path in files.items()}
    )


def check_learnt(who: str, accuracy: float) -> None:
    """A time means nothing unless the model is right. The labels are a linear function of the columns."""
    if accuracy < 0.85:
        raise SystemExit(f"{who} reached an accuracy of only {accuracy:.3f}.")


def _simulate(scratch: Path, rows: int, settings: dict[str, Any]) -> tuple[Any, list[Any], float]:
    """The result, the history and the peak megabytes."""
    job, out = (
        job_for(scratch, two_tables(scratch, rows), settings),
        Path(tempfile.mkdtemp(dir=scratch), "run"),
    )
    done = subprocess.run(
        [sys.executable, "-c", _MEASURED, "simulate", job, "--out", out], capture_output=True, text=True
    )
    if not (out / "result.json").exists():
        raise SystemExit(done.stderr)
    peak = float(done.stdout.split()[-1])
    result = json.loads((out / "result.json").read_text())
    check_learnt("Umbel", result["metrics"]["accuracy"])
    return result, list(map(json.loads, (out / "history.jsonl").read_text().splitlines())), peak


if __name__ == "__main__":
    print(table(run()))
