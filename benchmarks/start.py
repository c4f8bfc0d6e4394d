"""Whole commands, each the best of three runs. Memory is the sum of the peaks of the command's processes."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tests.support.deployment import Deployment, megabytes

from .rows import Row, table
from .tables import examples, model_of, write_job
from .wide.interfaces import command, python


def run() -> list[Row]:
    vertical = "simulate", "--demo", "vertical"
    return [
        Row("`umbel --help`", _best(lambda _: command("--help")), "s"),
        Row("`umbel join --help`", _best(lambda _: command("join", "--help")), "s"),
        Row("`umbel init`", _best(lambda out: command("init", out, "--address", "localhost:8443")), "s"),
        Row("`umbel simulate`", _best(lambda out: command("simulate", "--out", out)), "s", limit=15),
        Row("The same from Python", _best(lambda out: python("umbel.server.simulate", out=out)), "s"),
        Row("`umbel simulate --demo vertical`", _best(lambda out: command(*vertical, "--out", out)), "s"),
        Row("`umbel audit`", _best(lambda _: command("audit")), "s"),
        Row("Memory of 1,000 simulated devices with 100,000 weights", _crowd_gigabytes(), "GB", limit=3),
    ]


def _best(timing: Callable[[Path], float]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        return min(timing(Path(scratch, str(index))) for index in range(3))


def _crowd_gigabytes() -> float:
    with tempfile.TemporaryDirectory() as scratch:
        folder, peaks = Path(scratch), {}
        settings = {"model": model_of(100_000)[1], "devices": 1000, "rounds": 10, "local_steps": 1}
        job = write_job(folder, settings | {"simulate.data": examples(folder / "rows.npz", 32_000, 784)})
        simulate = [*Deployment.UMBEL, "simulate", job, "--out", folder / "run"]
        process = subprocess.Popen(simulate, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(OSError, IndexError):  # a process has just ended
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                for pid in [process.pid, *children]:
                    peaks[pid] = megabytes(pid, "VmHWM")
            time.sleep(0.05)
        assert process.returncode == 0
        return sum(peaks.values()) / 1e3


if __name__ == "__main__":
    print(table(run()))
