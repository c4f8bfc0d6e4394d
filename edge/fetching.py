"""Libraries for another machine: fetched by the user's own tools, and cut to what a device loads."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from zipfile import ZipFile

from ..protocol.errors import UmbelError

File = tuple[str, bytes]

_NEVER_LOADED = (
    "*/",
    "*/tests/*",
    *(f"*.{suffix}" for suffix in ("a", "c", "h", "pxd", "pyc", "pyi", "pyx")),
    *(f"numpy/{part}/*" for part in ("distutils", "f2py", "random/_examples")),
)
_LICENCES = "*.dist-info/licenses/*[!/]"


def run(command: Sequence[str | Path], failure: str, folder: Path | None = None) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise UmbelError(f"{failure} It said:\n" + "\n".join(done.stderr.splitlines()[-6:])[-1000:])


def unreached(tool: str, what: str) -> str:
    return f"{tool} could not fetch {what}. Can this machine reach the registry in `{tool} config list`?"


def download_wheels(
    requirements: Sequence[str], python: str, platforms: Sequence[str], folder: Path, what: str
) -> None:
    command = [sys.executable, "-P", "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
    command += ["--no-deps", "--only-binary=:all:", "--implementation=cp", f"--python-version={python}"]
    command += [f"--abi=cp{python.replace('.', '')}", *(f"--platform={name}" for name in platforms)]
    run([*command, f"--dest={folder}", *requirements], unreached("pip", what))


def wheel_files(path: Path, unused: Sequence[str]) -> Iterator[File]:
    """All but those that match `unused` or that no program loads. Licences are always kept."""
    patterns = (*_NEVER_LOADED, *unused)
    with ZipFile(path) as wheel:
        for name in wheel.namelist():
            if fnmatchcase(name, _LICENCES) or not any(fnmatchcase(name, one) for one in patterns):
                yield name, wheel.read(name)
