"""Whole commands, start-up included, on made-up data: at a small size, a usual size and ten times that.
The target for the largest is 12 times the usual size's time, so that nothing grows faster than its work.
Cluster jobs take one step a round. Memory is the sum of the peaks of the command's processes."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from tests.support.deployment import Deployment

from .rows import Row, table
from .tables import cluster_job, examples, model_of, party_tables, vertical_job

GROWTH = 12

Timing = Callable[[Path, int], float]


def run() -> list[Row]:
    return [row for work, (timing, sizes) in SIZED.items() for row in sized(work, timing, sizes)] + _fixed()


def _fixed() -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        call = f"from umbel.server import simulate; simulate(out={str(folder / 'python')!r})"
        crowd = cluster_job(folder, 1000, 100_000, 10)
        return [
            Row("`umbel --help`", _umbel("--help"), "s"),
            Row("`umbel join --help`", _umbel("join", "--help"), "s"),
            Row("`umbel simulate`", _umbel("simulate", "--out", folder / "cluster"), "s", limit=15),
            Row("The same from Python", _seconds(sys.executable, "-c", call), "s"),
            Row(
                "`umbel simulate --demo vertical`",
                _umbel("simulate", "--demo", "vertical", "--out", folder / "vertical"),
                "s",
            ),
            Row(
                "Memory of 1,000 simulated devices with 100,000 weights",
                _gigabytes("simulate", crowd, "--out", folder / "crowd"),
                "GB",
                limit=3,
            ),
        ]


def sized(work: str, timing: Timing, sizes: tuple[int, int, int]) -> Iterator[Row]:
    seconds: list[float] = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            seconds.append(timing(Path(scratch), size))
        limit = GROWTH * seconds[1] if len(seconds) == 3 else None
        yield Row(work.format(size) if len(seconds) == 1 else f"... {size:,}", seconds[-1], "s", limit=limit)


def _export(folder: Path, weights: int) -> float:
    return _umbel("export", model_of(weights)[0], "--out", folder / "model.tflite")


def _simulate(folder: Path, devices: int, weights: int, rounds: int) -> float:
    return _umbel("simulate", cluster_job(folder, devices, weights, rounds), "--out", folder / "run")


def _serve(folder: Path, weights: int, resumed: bool = False) -> float:
    """With `resumed`, the time from restarting a killed server to its next round."""
    job = cluster_job(folder, 9, weights, 10_000 if resumed else 5)
    with Deployment(folder) as deployment:
        start = time.perf_counter()
        deployment.serve(job)
        for index in range(9):
            deployment.join(f"device-{index}", folder / "rows.npz")
        if resumed:
            deployment.wait_for_history(2)
            deployment.server.kill()
            rounds, start = len(deployment.history), time.perf_counter()
            deployment.serve(job)
            deployment.wait_for_history(rounds + 1)
        else:
            deployment.finish()
        return time.perf_counter() - start


def _predict(folder: Path, rows: int) -> float:
    _umbel("simulate", "--out", folder / "run")
    data = examples(folder / "new.npz", rows, 64)
    return _umbel("predict", folder / "run", "--data", data, "--out", folder / "scores.csv")


def _vertical(folder: Path, *sizes: int, **more: int) -> float:
    return _umbel("simulate", vertical_job(folder, *sizes, **more), "--out", folder / "run")


def _predict_jointly(folder: Path, rows: int) -> float:
    _vertical(folder, 1000, 20)
    data = [f"--data={name}={path}" for name, path in party_tables(folder, rows, 20, 2, 2).items()]
    return _umbel("predict", folder / "run", *data, "--out", folder / "scores.csv")


def _umbel(*arguments: object) -> float:
    return _seconds(*Deployment.UMBEL, *arguments)


def _seconds(*command: object) -> float:
    start = time.perf_counter()
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start


def _gigabytes(*arguments: object) -> float:
    process = subprocess.Popen(
        [*Deployment.UMBEL, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )
    peaks = {}
    while process.poll() is None:
        with suppress(OSError, IndexError):  # a process has just ended
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            for pid in [process.pid, *children]:
                peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        time.sleep(0.05)
    assert process.returncode == 0
    return sum(peaks.values()) * 1024 / 1e9


_WEIGHTS, _ROWS = (10_000, 1_000_000, 10_000_000), (1000, 100_000, 1_000_000)
SIZED: dict[str, tuple[Timing, tuple[int, int, int]]] = {
    "`export`: {:,} weights": (_export, _WEIGHTS),
    "`simulate` 5 rounds of 100,000 weights: {:,} devices": (
        lambda folder, devices: _simulate(folder, devices, 100_000, 5),
        (10, 100, 1000),
    ),
    "`simulate` 5 rounds on 9 devices: {:,} weights": (
        lambda folder, weights: _simulate(folder, 9, weights, 5),
        _WEIGHTS,
    ),
    "`simulate` 9 devices, with history and report: {:,} rounds": (
        lambda folder, rounds: _simulate(folder, 9, 1000, rounds),
        (10, 500, 5000),
    ),
    "`serve` 5 rounds to 9 devices, with checkpoints: {:,} weights": (_serve, _WEIGHTS),
    "`serve` again after a kill, to the next round: {:,} weights": (partial(_serve, resumed=True), _WEIGHTS),
    "`predict`: {:,} rows": (_predict, _ROWS),
    "Vertical, 3 epochs of 100 columns, five parties: {:,} rows": (
        partial(_vertical, parties=5),
        (500, 20_000, 200_000),
    ),
    "Vertical, 3 epochs of 100 columns, 100 classes: {:,} rows": (
        partial(_vertical, classes=100),
        (2000, 10_000, 100_000),
    ),
    "Vertical, 3 epochs of 10,000 rows: {:,} columns": (
        lambda folder, columns: _vertical(folder, columns=columns),
        (20, 300, 3000),
    ),
    "Vertical `predict`: {:,} rows": (_predict_jointly, _ROWS),
}

if __name__ == "__main__":
    for work, (timing, sizes) in SIZED.items():
        if any(word in work for word in sys.argv[1:]):
            print(table(sized(work, timing, sizes)), flush=True)
