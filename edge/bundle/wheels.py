"""A target's libraries, and what a Pi needs of each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from ..fetching import File, download_wheels, wheel_files
from .targets import GLIBC, PI64, Target

_TAGS = [f"manylinux_2_{minor}" for minor in range(GLIBC[1], 16, -1)] + ["manylinux2014"]
_UNUSED = (
    "*.dist-info/RECORD",
    *(f"ai_edge_litert/{part}*" for part in ("aot/", "tools/", "vendors/", "schema_py", "lib*Accelerator")),
    "PIL/_avif.*",
    "pillow.libs/libavif*",
)


@dataclass(frozen=True)
class Wheel:
    path: Path
    pure: bool

    @property
    def name(self) -> str:
        return self.path.name.split("-")[0].replace("_", "-").lower()

    @property
    def version(self) -> str:
        return self.path.name.split("-")[1]

    def files(self) -> Iterator[File]:
        return wheel_files(self.path, (*_UNUSED, "*.so") if self.pure else _UNUSED)


def download(target: Target, folder: Path) -> dict[str, list[Wheel]]:
    """The wheels for each Python. All get the same releases, so that most of their files are the same."""
    requirements = {re.split(r"[^\w-]", line)[0]: line for line in metadata.requires("umbel") or ()}
    wheels: dict[str, list[Wheel]] = {}
    for python in target.pythons:
        wheels[python] = []
        for names, pure in (target.wheels, False), (target.pure_wheels, True):
            if names:
                into = folder / python / ("pure" if pure else "native")
                machine = (PI64 if pure else target).machine
                platforms = [f"{tag}_{machine}" for tag in _TAGS]
                what = f"the libraries for Python {python} on {machine}"
                download_wheels(
                    [requirements.get(name, name) for name in names], python, platforms, into, what
                )
                wheels[python] += [Wheel(path, pure) for path in sorted(into.glob("*.whl"))]
        requirements = {wheel.name: f"{wheel.name}=={wheel.version}" for wheel in wheels[python]}
    return wheels
