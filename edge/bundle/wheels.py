"""A target's libraries: fetched by pip, as the user has configured it, and cut to what a device loads."""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

from ...protocol.errors import UmbelError
from .targets import GLIBC, PI64, Target

_LICENCES = "*.dist-info/licenses/*[!/]"
_UNUSED = (
    "*/",
    "*/tests/*",
    "*.dist-info/RECORD",
    *(f"*.{suffix}" for suffix in ("a", "c", "h", "pxd", "pyc", "pyi", "pyx")),
    *(f"ai_edge_litert/{part}*" for part in ("aot/", "tools/", "vendors/", "schema_py", "lib*Accelerator")),
    *(f"numpy/{part}/*" for part in ("distutils", "f2py", "random/_examples")),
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

    def files(self) -> Iterator[tuple[str, bytes]]:
        unused = (*_UNUSED, "*.so") if self.pure else _UNUSED
        with ZipFile(self.path) as wheel:
            for name in sorted(wheel.namelist()):
                if fnmatchcase(name, _LICENCES) or not any(fnmatchcase(name, one) for one in unused):
                    yield name, wheel.read(name)


def download(target: Target, folder: Path) -> dict[str, list[Wheel]]:
    """The wheels for each Python. All get the same releases, so that most of their files are the same."""
    requirements = {re.split(r"[^\w-]", line)[0]: line for line in metadata.requires("umbel") or ()}
    wheels: dict[str, list[Wheel]] = {}
    for python in target.pythons:
        wheels[python] = []
        for names, pure in (target.wheels, False), (target.pure_wheels, True):
            if names:
                into, machine = (
                    folder / python / ("pure" if pure else "native"),
                    (PI64 if pure else target).machine,
                )
                _pip_download([requirements.get(name, name) for name in names], python, machine, into)
                wheels[python] += [Wheel(path, pure) for path in sorted(into.glob("*.whl"))]
        requirements = {wheel.name: f"{wheel.name}=={wheel.version}" for wheel in wheels[python]}
    return wheels


def _pip_download(requirements: list[str], python: str, machine: str, folder: Path) -> None:
    tags = [f"manylinux_2_{minor}" for minor in range(GLIBC[1], 16, -1)] + ["manylinux2014"]
    command = [sys.executable, "-P", "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    command += ["--implementation=cp", f"--python-version={python}", f"--abi=cp{python.replace('.', '')}"]
    command += [f"--platform={tag}_{machine}" for tag in tags]
    done = subprocess.run(
        [*command, f"--dest={folder}", *requirements], capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise UmbelError(
            f"pip could not fetch the libraries for Python {python} on {machine}. Check that this machine "
            "reaches the index in `pip config list`. pip said:\n" + "\n".join(done.stderr.splitlines()[-4:])
        )
