"""Commands that can reach nothing but themselves. Ray and stock Flower start only this way.

The command gets a network of its own with loopback alone, so every port is free, and process ids of its
own, so whatever it leaves running ends with it, as it does with its caller.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

NEEDS = "needs Linux with user namespaces, and the packages util-linux and iproute2"

PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin", "/sbin"])
_UNSHARE = [
    *("setpriv", "--pdeathsig", "KILL"),
    *("unshare", "--user", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"),
]
_SETTINGS = {
    "PYTHONDONTWRITEBYTECODE": None,  # every message to a SuperNode would compile Flower anew
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_worker_niceness": "0",  # or they starve on a busy machine
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray takes loopback as its address, and looks for no other
}


@cache
def available():
    return bool(shutil.which("setpriv")) and run(["true"]).returncode == 0


def run(command, env=None, cwd=None, timeout=None):
    """`subprocess.run`, with the output captured. A value of None in `env` unsets that variable."""
    with tempfile.TemporaryDirectory() as home:
        # With this file at home, Ray does not ask the clouds' metadata services where it runs.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        own = {"PATH": PATH, "HOME": home, "RAY_TMPDIR": home, "RAY_ADDRESS": None, "FLWR_HOME": None}
        settings = os.environ | _SETTINGS | own | (env or {})
        # The shell stays as process 1, which signals do not reach and which must collect orphans.
        shell = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]
        return subprocess.run(
            [*_UNSHARE, *shell, *map(str, command)],
            env={name: str(value) for name, value in settings.items() if value is not None},
            cwd=cwd,
            timeout=timeout,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )


def check_inside():
    """For a script that starts Ray or Flower, and must not be run by hand."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("This script runs only in a network namespace that has loopback alone.")
