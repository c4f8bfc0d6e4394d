import fcntl
import os
import subprocess

import pytest

from support.arm import PI32, PI64, TRIXIE, WHEELS
from support.deployment import Deployment


@pytest.fixture(scope="session")
def archives(tmp_path_factory):
    """Each target's bundle, built once for all of xdist's workers from the wheels that `make arm` fetched."""
    if not WHEELS.exists():
        pytest.skip("The ARM wheels are missing. Run: make arm")
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    offline = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": WHEELS.as_uri()}
    paths = {target: folder / f"{target}.tar.gz" for target in ("pi64", "pi32")}
    with open(folder / "bundles.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for target, path in paths.items():
            if not path.exists():
                command = [*Deployment.UMBEL, "bundle", "--target", target, "--out", path]
                subprocess.run(command, env=os.environ | offline, cwd=folder, check=True)
    return paths


@pytest.fixture(scope="session")
def emulators():
    if not all(system.ready for system in (PI32, PI64, TRIXIE)):
        pytest.skip("No ARM Python. On Debian, run: sudo apt-get install qemu-user-static && make arm")
