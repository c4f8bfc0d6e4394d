#!/usr/bin/python3 -I
"""The bundle's `umbel`. It must be able to refuse an old system, so it keeps to Python 3.9."""

from __future__ import annotations

import json
import os
import platform
import sys
import sysconfig
from importlib import import_module
from pathlib import Path
from typing import Any

_PI_TARGETS = {"aarch64-linux-gnu": "pi64", "arm-linux-gnueabihf": "pi32"}


def misfit(bundle: dict[str, Any], multiarch: str, machine: str, python: str, glibc: str) -> str | None:
    """Why the bundle cannot run on such a system, and what to do about it."""
    if machine.startswith("armv6"):
        return (
            "LiteRT does not run on the ARMv6 processor of a Pi 1 or Zero. Use a Zero 2, or a Pi 2 or later."
        )
    built_for = f"This bundle is for {bundle['system']}"
    if multiarch != bundle["multiarch"]:
        if not (right := _PI_TARGETS.get(multiarch)):
            return f"{built_for}, and this machine is {multiarch or machine}. Here, install Umbel with pip."
        return f"{built_for}, and this system is {right[2:]}-bit. Use `umbel bundle --target {right}`."
    if python not in bundle["pythons"]:
        return (
            f"{built_for}, with Python {' or '.join(bundle['pythons'])}, and this system has {python}. "
            "Put 64-bit Raspberry Pi OS on the card and use the pi64 bundle, or on a Pi 2, 32-bit Bookworm."
        )
    if [int(part) for part in glibc.split(".")[:2]] < bundle["glibc"]:
        return f"{built_for}, and this system is older: it has glibc {glibc}. Upgrade it to Bookworm."
    return None


def main() -> int:
    folder = Path(__file__).resolve().parents[1]
    bundle = json.loads((folder / "bundle.json").read_text())
    python = ".".join(platform.python_version_tuple()[:2])
    multiarch = sysconfig.get_config_var("MULTIARCH")
    if reason := misfit(bundle, multiarch, os.uname().machine, python, platform.libc_ver()[1] or "0"):
        print("umbel:", reason, file=sys.stderr)
        return 2
    library = folder / "lib" / f"python{python}"
    if not library.is_dir():
        print(f"umbel: Python is now {python}. Run install.sh from the bundle again.", file=sys.stderr)
        return 2
    sys.path.insert(0, str(library))
    return import_module("umbel.cli.pi").main(library, bundle["system_packages"])


if __name__ == "__main__":
    sys.exit(main())
