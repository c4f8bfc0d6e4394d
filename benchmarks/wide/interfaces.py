"""The ways that users run a job, each timed from its first process's start."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tests.support import loopback
from tests.support.deployment import Deployment

from .. import crowd
from ..tables import write_job

ROOT = Path(__file__).parents[2]
_JOIN_PROCESSES = 10


@dataclass(frozen=True)
class Job:
    """Every interface uses the deployment's run folder and homes, so one can go on where another stopped."""

    deployment: Deployment
    settings: dict[str, Any]
    files: Mapping[str, Path]  # of each device
    until: int | None = None  # lines of history to stop at, for a server

    @property
    def min_group(self) -> int:
        return self.settings.get("min_group", 3)

    def file(self) -> Path:
        folder, data = self.deployment.folder, self.deployment.folder / "devices"
        if "parties" in self.settings:
            simulated = {f"simulate.data.{name}": path for name, path in self.files.items()}
            return write_job(folder, self.settings | simulated)
        if not data.exists():
            data.mkdir()
            for name, path in self.files.items():
                (data / f"{name}{path.suffix}").symlink_to(path)
        return write_job(folder, self.settings | {"simulate.data": data})


@dataclass(frozen=True)
class Interface:
    """`cluster` and `vertical` override a job's usual settings, and `sizes` a feature's, by its unit."""

    name: str
    run: Callable[[Job], float]
    cluster: dict[str, Any] = field(default_factory=dict)
    vertical: dict[str, Any] = field(default_factory=dict)
    sizes: dict[str, tuple[int, int, int]] = field(default_factory=dict)


def command(*arguments: object) -> float:
    return _seconds(*Deployment.UMBEL, *arguments)


def python(name: str, *arguments: object, **options: object) -> float:
    """A fresh interpreter that imports the function with this dotted name, and calls it."""
    module, _, function = name.rpartition(".")
    given, named = json.loads(json.dumps([arguments, options], default=str))
    return _seconds(sys.executable, "-c", f"from {module} import {function}; {function}(*{given}, **{named})")


def isolated(folder: Path, *words: object) -> float:
    start = time.perf_counter()
    done = loopback.run(words, {"PYTHONPATH": ROOT}, folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - start


def join(job: Job, names: list[str]) -> None:
    consent = ("--consent", job.settings["task"]) if "task" in job.settings else ()
    for name in names[:_JOIN_PROCESSES]:
        job.deployment.join(name, job.files[name], "--min-group", job.min_group, *consent)
    if others := names[_JOIN_PROCESSES:]:
        crowd.join(job.deployment, job.files[others[0]], others)


def _over_the_link(job: Job) -> float:
    deployment, path, start = job.deployment, job.file(), time.perf_counter()
    deployment.serve(path)
    join(job, list(job.files))
    if job.until:
        deployment.wait_for_history(job.until)
    else:
        deployment.finish()
    seconds = time.perf_counter() - start
    for process in deployment.processes:
        process.kill()
    return seconds


def _on_ray(job: Job) -> float:
    simulate = "simulate", job.file(), "--out", job.deployment.out, "--engine", "ray"
    return isolated(job.deployment.folder, *Deployment.UMBEL, *simulate)


def _seconds(*words: object) -> float:
    as_a_user = {name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"}
    start = time.perf_counter()
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, env=as_a_user)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start


COMMAND = Interface("Command", lambda job: command("simulate", job.file(), "--out", job.deployment.out))
PYTHON = Interface("Python", lambda job: python("umbel.server.simulate", job.file(), out=job.deployment.out))
LINK = Interface("Link", _over_the_link)
RAY = Interface("Ray", _on_ray)
