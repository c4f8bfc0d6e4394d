"""Running a job's simulated devices and its server on one of the engines."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from ...client.device import Device
from ...protocol.model_file import ModelFile
from ..app import server_app
from ..job_file import JobFile
from ..progress import Progress
from ..run_folder import RunFolder
from .cluster import SimulatedFleet
from .fork import usable_processes
from .grid import Intercept, LocalGrid, local_grid


def run(
    job_file: JobFile, model: Callable[[], ModelFile] | None, out: Path, engine: str, quiet: bool
) -> RunFolder:
    """A cluster job has a `model`."""
    with Progress(quiet) as progress:
        if model:
            fleet = SimulatedFleet(job_file, model)
            job_file, devices, rehearsal = fleet.job_file, fleet.devices(), fleet.rehearsal
            processes, intercept = usable_processes(), fleet.drop_out
        else:
            from . import vertical

            devices, rehearsal = vertical.devices(job_file, out, progress.say), None
            processes, intercept = 1, None  # each step waits for the last, so pipes would only slow it
        with (
            _grid(engine, devices, processes, intercept) as grid,
            RunFolder(out, job_file, resume=False, say=progress.say, watch=progress.watch) as folder,
        ):
            server_app(job_file, folder, rehearsal)(grid, grid.context())
    return folder


def _grid(
    engine: str, devices: list[Device], processes: int, intercept: Intercept | None
) -> AbstractContextManager[LocalGrid]:
    if engine == "local":
        return local_grid(devices, processes, intercept)
    from .ray_grid import ray_grid

    return ray_grid(devices, intercept)
