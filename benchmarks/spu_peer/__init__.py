"""SecretFlow SPU as a peer. It has an environment of its own, because it pins older NumPy and JAX."""

import json
import os
import subprocess
import sys
from pathlib import Path

from ..environments import python_with

_REQUIREMENT = "spu==0.9.5"


def measure(script: str, *arguments: object, cwd: Path) -> dict[str, float]:
    """Run one of this folder's scripts, which prints its figures last."""
    command = [_python(), str(Path(__file__).with_name(script)), *map(str, arguments)]
    # SPU starts four threads a party, which only spin when cores are few.
    one_thread = {"OPENBLAS_NUM_THREADS": "1", "OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(command, cwd=cwd, env=os.environ | one_thread, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"SPU failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def _python() -> str:
    if sys.version_info[:2] != (3, 11):
        raise SystemExit(
            f"{_REQUIREMENT} needs Python 3.11. Run `make bench PYTHON=python3.11` in a new clone."
        )
    return str(python_with("spu", _REQUIREMENT))
