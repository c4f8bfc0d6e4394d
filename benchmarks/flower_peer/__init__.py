"""Flower as a peer, in the version that Umbel builds on, and in a namespace that has loopback alone."""

import json
import os
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support import loopback

from ..environments import python_with

_ROOT = Path(__file__).parents[2]


def measure(module: str, *arguments: object, keras: bool = False) -> dict[str, float]:
    """Run `main(*arguments)` of one of this folder's modules, in an empty folder. It returns its figures.

    Only the peer that needs TensorFlow has it, because Flower's engine loads it wherever it is installed.
    """
    if not loopback.available():
        raise SystemExit(f"Running Flower {loopback.NEEDS}.")
    requirements = [f"flwr[simulation]=={version('flwr')}"]
    requirements += [f"{name}=={version(name)}" for name in ("tensorflow", "keras", "ml-dtypes") if keras]
    python = python_with("flower-keras" if keras else "flower", *requirements)
    # Imported and not run as a script, so that Ray's actors keep the module's caches between messages.
    call = f"import json, {__name__}.{module} as peer; print(json.dumps(peer.main(*{arguments!r})))"
    env = {"PYTHONPATH": _ROOT, "PATH": os.pathsep.join([str(python.parent), loopback.PATH])}
    with tempfile.TemporaryDirectory() as folder:
        done = loopback.run([python, "-c", call], env, folder)
    if done.returncode:
        raise SystemExit(f"Flower failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])
