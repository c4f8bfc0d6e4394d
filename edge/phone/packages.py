"""The pinned packages, fetched by npm and pip as the user has configured them, and checked."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ...protocol.errors import InputError, UmbelError
from .pins import NPM, PLATFORM, PYTHON, WHEELS, Pin

_UNREACHED = (
    "{0} could not fetch the phone page's runtime. "
    "Check that this machine reaches the registry in `{0} config list`."
)


def download(folder: Path) -> None:
    """No package's code is run."""
    if (npm := shutil.which("npm")) is None:
        raise InputError(
            "The phone page's runtime is fetched with npm, which is not on the PATH. "
            "Install it: sudo apt-get install npm"
        )
    pack = [npm, "pack", "--ignore-scripts", "--no-update-notifier", "--loglevel=error"]
    run([*pack, *(f"{pin.name}@{pin.version}" for pin in NPM)], folder, _UNREACHED.format("npm"))
    pip = [sys.executable, "-P", "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
    pip += ["--no-deps", "--only-binary=:all:", "--implementation=cp"]
    pip += [f"--python-version={PYTHON}", f"--platform={PLATFORM}"]
    run([*pip, *(f"{pin.name}=={pin.version}" for pin in WHEELS)], folder, _UNREACHED.format("pip"))


def checked(folder: Path) -> dict[Pin, Path]:
    """Each pin's file in `folder`, which is known by its hash alone."""
    paths = [*folder.glob("*.tgz"), *folder.glob("*.whl")]
    files = {hashlib.sha256(path.read_bytes()).hexdigest(): path for path in paths}
    if wrong := [f"{pin.name} {pin.version}" for pin in (*NPM, *WHEELS) if pin.sha256 not in files]:
        raise UmbelError(
            f"What was fetched as {', '.join(wrong)} does not have the pinned hash, so nothing was kept. "
            "Check the mirrors in `npm config list` and `pip config list`."
        )
    return {pin: files[pin.sha256] for pin in (*NPM, *WHEELS)}


def run(command: Sequence[str | Path], folder: Path, failure: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise UmbelError(f"{failure} It said:\n" + "\n".join(done.stderr.splitlines()[-6:])[-1000:])
