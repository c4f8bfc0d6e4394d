"""An audit in one call."""

import tempfile
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from ...job_file import Overrides, load_job
from ...progress import Progress
from ..demos import check_choice, write_demo
from .findings import Audit


def audit(
    job: str | Path | Mapping[str, Any] | None = None,
    *,
    demo: str | None = None,
    set: Overrides = (),
    quiet: bool = False,
) -> Audit:
    """Audit `job`, a TOML file or a dict of the same settings. With no job, audit a demo.

    `set` overrides settings of the job. No file is left behind, and nothing leaves this process.
    """
    check_choice(job, demo)
    with tempfile.TemporaryDirectory() as scratch, Progress(quiet) as progress:
        job_file = load_job(write_demo(demo, Path(scratch)) if job is None else job, set)
        return import_module(f".{job_file.job.strategy}.run", __package__).audit(job_file, progress.say)
