"""A peer's own Python environment, installed from the package registry and kept in .cache/."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from .fashion import CACHE


@cache
def python_with(name: str, *requirements: str) -> Path:
    python, uv = CACHE / name / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, python.parents[1]], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, *requirements], check=True)
    return python
