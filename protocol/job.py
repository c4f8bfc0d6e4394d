"""The job: every setting that the server and the devices share."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from .cluster.job import ClusterJob
from .errors import InputError, suggest
from .settings import build
from .vertical.job import VerticalJob

Job = ClusterJob | VerticalJob
STRATEGIES: dict[str, type[Job]] = {"cluster": ClusterJob, "vertical": VerticalJob}


def parse_job(table: Mapping[str, Any]) -> Job:
    """Check a job's settings, without its `[simulate]` table."""
    default = "vertical" if "parties" in table else "cluster"
    strategy = table.get("strategy", default)
    if not isinstance(strategy, str) or strategy not in STRATEGIES:
        raise InputError(f"strategy cannot be {strategy!r}. {suggest(str(strategy), STRATEGIES)}")
    return build(STRATEGIES[strategy], table)


def job_table(job: Job) -> dict[str, Any]:
    """The settings as `parse_job` takes them."""
    return {name: value for name, value in dataclasses.asdict(job).items() if value is not None}
