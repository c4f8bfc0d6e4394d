"""Features by interfaces, with three times in each cell."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass

from tests.support.deployment import Deployment

from ..rows import markdown, number
from .features import Feature
from .interfaces import Interface

GROWTH = 12


@dataclass(frozen=True)
class Cell:
    feature: str
    interface: str
    seconds: list[float]  # none where the interface lacks the feature

    @property
    def work(self) -> str:
        return f"{self.feature} ({self.interface})"

    @property
    def met(self) -> bool:
        return not self.seconds or self.seconds[2] <= GROWTH * self.seconds[1]

    def __str__(self) -> str:
        times = " / ".join(map(number, self.seconds)) or "-"
        return times if self.met else f"**missed:** {times}"


def measure(feature: Feature, way: Interface) -> Cell:
    times, sizes = [], way.sizes.get(feature.unit, feature.sizes)
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch, Deployment(scratch) as deployment:
            if (seconds := feature.seconds(way, deployment, size)) is None:
                break
        times.append(seconds)
    cell = Cell(feature.title.format(" / ".join(f"{size:,}" for size in sizes)), way.name, times)
    print(f"{cell.work}: {cell}", flush=True)
    return cell


def table(cells: Iterable[Cell]) -> str:
    lines: dict[str, dict[str, str]] = {}
    for cell in cells:
        lines.setdefault(cell.feature, {})[cell.interface] = str(cell)
    head = ["Seconds", *next(iter(lines.values()))]
    return markdown(head, [[feature, *line.values()] for feature, line in lines.items()])
