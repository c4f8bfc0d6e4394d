"""A whole run on this machine, in one call."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...client.device import Device
from ...protocol.cluster.job import ClusterJob
from ...protocol.errors import InputError, suggest
from ..app import server_app
from ..job_file import JobFile, Overrides, load_job
from ..progress import Progress
from ..run_folder import RunFolder, check_unused
from .cluster import SimulatedFleet
from .demos import check_choice, write_demo
from .grid import Intercept, LocalGrid, local_grid

_ENGINES = "local", "ray"
_MAX_PROCESSES = 16


@dataclass(frozen=True)
class Run:
    folder: Path
    result: dict[str, Any]  # as in result.json
    history: list[dict[str, Any]]

    @property
    def metrics(self) -> dict[str, float]:
        return self.result["metrics"]


def simulate(
    job: str | Path | Mapping[str, Any] | None = None,
    *,
    demo: str | None = None,
    out: str | Path | None = None,
    set: Overrides = (),
    engine: str = "local",
    quiet: bool = False,
) -> Run:
    """Train `job`, a TOML file or a dict of the same settings. With no job, run a demo.

    `out` is the run folder; by default a new one under `runs/`. `set` overrides settings of the job.
    `engine` is "local", for this machine's cores, or "ray", for Flower's simulation engine.
    """
    if engine not in _ENGINES:
        raise InputError(f"There is no engine {engine!r}. {suggest(engine, _ENGINES)}")
    if engine == "ray" and find_spec("ray") is None:
        raise InputError("The ray engine needs Ray. In Umbel's folder: pip install '.[ray]'")
    check_choice(job, demo)
    name = Path(job).stem if isinstance(job, str | Path) else "job" if job else demo or "cluster"
    folder = Path(out) if out is not None else _new_folder(name)
    check_unused(folder)
    if job is not None:
        return _run(load_job(job, set), folder, engine, quiet)
    with tempfile.TemporaryDirectory() as scratch:
        path = write_demo(demo, Path(scratch))
        run = _run(load_job(path, set), folder, engine, quiet)
        shutil.copytree(scratch, folder / "demo")
    return run


def _run(job_file: JobFile, out: Path, engine: str, quiet: bool) -> Run:
    with Progress(quiet) as progress:
        if isinstance(job_file.job, ClusterJob):
            fleet = SimulatedFleet(job_file)
            job_file, devices, rehearsal = fleet.job_file, fleet.devices(), fleet.rehearsal
            processes, intercept = min(_cores(), _MAX_PROCESSES), fleet.drop_out
        else:
            from . import vertical

            devices, rehearsal = vertical.devices(job_file, out, progress.say), None
            processes, intercept = 1, None  # each step waits for the last, so pipes would only slow it
        with (
            _grid(engine, devices, processes, intercept) as grid,
            RunFolder(out, job_file, resume=False, say=progress.say, watch=progress.watch) as folder,
        ):
            server_app(job_file, folder, rehearsal)(grid, grid.context())
    return Run(out, folder.result, folder.history)


def _grid(
    engine: str, devices: list[Device], processes: int, intercept: Intercept | None
) -> AbstractContextManager[LocalGrid]:
    if engine == "local":
        return local_grid(devices, processes, intercept)
    from .ray_grid import ray_grid

    return ray_grid(devices, intercept)


def _new_folder(name: str) -> Path:
    return next(path for n in itertools.count(1) if not (path := Path("runs", f"{name}-{n}")).exists())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
