"""A whole run on this machine, in one call."""

import itertools
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...protocol.cluster.job import ClusterJob
from ...protocol.errors import InputError, suggest
from ..job_file import JobFile, Overrides, load_job
from ..models import loading_model
from ..run_folder import check_unused
from .demos import check_choice, write_demo

_ENGINES = "local", "ray"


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
    job = job_file.job
    cluster = isinstance(job, ClusterJob)
    with loading_model(job_file.path(job.model), job.batch_size) if cluster else nullcontext() as model:
        from . import engines  # Flower loads while the model is being exported

        folder = engines.run(job_file, model, out, engine, quiet)
    return Run(out, folder.result, folder.history)


def _new_folder(name: str) -> Path:
    return next(path for n in itertools.count(1) if not (path := Path("runs", f"{name}-{n}")).exists())
