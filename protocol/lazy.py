"""Imports that wait until they are needed, or do not happen."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any


def exports(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A module `__getattr__` that finds each name in the submodule given for it."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name], package), name)

    return find


@contextmanager
def hidden(*packages: str) -> Iterator[None]:
    """Those that have not been imported yet seem not to be installed meanwhile."""
    absent = dict.fromkeys(set(packages) - sys.modules.keys())
    sys.modules.update(absent)  # pyright: ignore
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]
