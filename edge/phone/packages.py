"""The pinned packages, fetched by npm and pip as the user has configured them, and checked."""

import hashlib
import shutil
from pathlib import Path

from ...protocol.errors import InputError, UmbelError
from ..fetching import download_wheels, run, unreached
from .pins import NPM, PLATFORM, PYTHON, WHEELS, Pin

_WHAT = "the phone page's runtime"


def download(folder: Path) -> None:
    """No package's code is run."""
    if (npm := shutil.which("npm")) is None:
        raise InputError(
            "The phone page's runtime is fetched with npm, which is not on the PATH. "
            "Install it: sudo apt-get install npm"
        )
    pack = [npm, "pack", "--ignore-scripts", "--no-update-notifier", "--loglevel=error"]
    run([*pack, *(f"{pin.name}@{pin.version}" for pin in NPM)], unreached("npm", _WHAT), folder)
    download_wheels([f"{pin.name}=={pin.version}" for pin in WHEELS], PYTHON, [PLATFORM], folder, _WHAT)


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
