"""A job as its author wrote it: a TOML file or a dict, with overrides and relative paths."""

import copy
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..protocol.errors import InputError
from ..protocol.job import Job, parse_job

MAX_JOB_BYTES = 1 << 20

Overrides = Iterable[str] | Mapping[str, Any]


@dataclass(frozen=True)
class JobFile:
    job: Job
    folder: Path
    table: dict[str, Any]  # the settings that were given, without `[simulate]`
    simulate: Any

    def path(self, relative: str) -> Path:
        return self.folder / Path(relative).expanduser()


def load_job(source: str | Path | Mapping[str, Any], overrides: Overrides = ()) -> JobFile:
    """Read and check a job. An override is `KEY=VALUE`, or an item of a dict; a dot reaches into a table."""
    if isinstance(source, Mapping):
        table, folder = copy.deepcopy(dict(source)), Path()
    else:
        table, folder = _read(Path(source)), Path(source).parent
    for key, value in overrides.items() if isinstance(overrides, Mapping) else map(_split, overrides):
        *parents, last = key.split(".")
        inner = table
        for parent in parents:
            inner = inner.setdefault(parent, {})
            if not isinstance(inner, dict):
                raise InputError(f"{key} cannot be set, because {parent} is not a table.")
        inner[last] = value
    table = _plain(table)
    simulate = table.pop("simulate", {})
    return JobFile(parse_job(table), folder, table, simulate)


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_JOB_BYTES + 1)
    if len(content) > MAX_JOB_BYTES:
        raise InputError(f"{path} is over 1 MB, so it is not a job file.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. A job is a TOML file, saved as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def _split(override: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, not {override!r}.")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return key, text


def _plain(value: Any) -> Any:
    """Python callers may give paths as `Path`."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, Path) else value
