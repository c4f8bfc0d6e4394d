"""The direction of imports between the packages, and what a device loads."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAY_IMPORT = {
    "protocol": set(),
    "strategies": {"protocol"},
    "edge": {"protocol"},
    "client": {"protocol", "edge"},
    "server": {"protocol", "strategies"},
    "cli": {"protocol", "strategies", "edge", "client", "server"},
}
ONLY_IN = {
    "flwr": ("strategies/", "server/", "client/app.py", "client/link/app.py", "client/supernode.py"),
    "tensorflow": ("edge/export",),
    "keras": ("edge/export",),
    "sklearn": ("server/simulation/",),
    "ray": ("server/simulation/",),
    "pickle": ("server/simulation/fork.py",),
}
SOURCES = sorted(str(path.relative_to(ROOT)) for name in MAY_IMPORT for path in (ROOT / name).rglob("*.py"))


def imported(source):
    """Full dotted names, with `umbel` in front of the project's own."""
    package = ["umbel", *Path(source).parts[:-1]]
    for node in ast.walk(ast.parse((ROOT / source).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def test_imports_run_one_way():
    wrong = []
    for source in SOURCES:
        own = Path(source).parts[0]
        allowed = MAY_IMPORT[own] | {own} | ({"client"} if source.startswith("server/simulation/") else set())
        for top, *rest in imported(source):
            if (top == "umbel" and rest[0] not in allowed) or not source.startswith(ONLY_IN.get(top, "")):
                wrong.append((source, ".".join([top, *rest])))
    assert len(SOURCES) > 50 and not wrong


@pytest.mark.parametrize(
    ("module", "barred"),
    [
        ("umbel.client.cluster.member", "flwr tensorflow keras sklearn ssl socket asyncio"),
        ("umbel.client.vertical.party", "flwr tensorflow keras sklearn ssl socket asyncio"),
        ("umbel.client.link.session", "flwr ssl socket asyncio websockets"),
        ("umbel.server.simulation.simulate", "flwr"),
        ("umbel.server.simulation.engines", "tensorflow keras sklearn ray"),
        ("umbel.cli.main", "numpy flwr"),
    ],
)
def test_what_is_never_loaded(module, barred):
    check = f"import sys, {module}; print(*[name for name in {barred.split()} if name in sys.modules])"
    loaded = subprocess.run([sys.executable, "-P", "-c", check], capture_output=True, text=True, check=True)
    assert not loaded.stdout.split()
