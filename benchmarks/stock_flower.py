"""The same features under `flwr run`, from the start of a SuperLink and its SuperNodes in a loopback-only
network namespace. A round trip takes seconds there, for polling and for starting a process, so the jobs are
shorter: one round of 3 devices, or one epoch of at most four steps. For the same reason histories and fleets
are smaller, and the other features run two at a time."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.support.deployment import wait_until
from tests.support.superlink import SuperLink

from .wide.features import FEATURES
from .wide.interfaces import ROOT, Interface, Job, isolated
from .wide.matrix import Cell, measure
from .wide.matrix import table as table

_PATIENCE = 1800


def run() -> list[Cell]:
    cell = partial(measure, way=STOCK_FLOWER)
    paired = [feature for feature in reversed(FEATURES) if feature.unit not in STOCK_FLOWER.sizes]
    with ThreadPoolExecutor(2) as pool:  # the longest are listed last, and begun first
        done = dict(zip(paired, pool.map(cell, paired), strict=True))
    cells = [done.get(feature) or cell(feature) for feature in FEATURES]
    return [cell for cell in cells if cell.seconds]


def _in_a_namespace(job: Job) -> float:
    deployment = job.deployment
    shared = {
        "invite": deployment.invite,
        "min-group": job.min_group,
        "consent": job.settings.get("task", ""),
    }
    nodes = {
        name: shared | {"name": name, "data": data, "home": deployment.home(name)}
        for name, data in job.files.items()
    }
    order = json.dumps([nodes, job.file(), deployment.out, job.until], default=str)
    return isolated(deployment.folder, sys.executable, "-m", __spec__.name, order)


def _flwr_run(nodes: dict[str, dict[str, object]], job: str, out: str, until: int | None) -> None:
    link, history = SuperLink("link"), Path(out, "history.jsonl")
    for name, config in nodes.items():
        link.add_node(name, config)
    running = link.run(ROOT / "examples/flower_app", "-c", f'job="{job}" out="{out}"')

    def far_enough() -> bool:
        return until is not None and history.exists() and history.read_text().count("\n") >= until

    wait_until(lambda: far_enough() or not running.running, lambda: running.log, _PATIENCE)
    result = Path(out, "result.json")
    status = json.loads(result.read_text())["status"] if result.exists() else None
    assert far_enough() or status == "finished", running.log


STOCK_FLOWER = Interface(
    "Stock Flower",
    _in_a_namespace,
    cluster={"devices": 3, "min_group": 1, "rounds": 1, "round_timeout": 600},
    vertical={"epochs": 1, "steps": 3, "round_timeout": 600},
    sizes={"rounds": (1, 2, 20), "devices": (3, 4, 40)},
)

if __name__ == "__main__":
    _flwr_run(*json.loads(sys.argv[1]))
