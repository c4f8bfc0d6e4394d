"""The jobs that run when the user gives none."""

from importlib import import_module
from pathlib import Path

from ...protocol.errors import InputError, suggest

_DEMOS = {"cluster": ".digits", "vertical": ".vertical"}  # modules, loaded when they are needed


def check_choice(job: object, demo: str | None) -> None:
    if job is not None and demo is not None:
        raise InputError("Give a job or a demo, not both.")
    if demo is not None and demo not in _DEMOS:
        raise InputError(f"There is no demo {demo!r}. {suggest(demo, _DEMOS)}")


def write_demo(demo: str | None, folder: Path) -> Path:
    """Write the demo's data and job into `folder`, and return the job's path."""
    return import_module(_DEMOS[demo or "cluster"], __package__).demo(folder)
