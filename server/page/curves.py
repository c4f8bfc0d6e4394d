"""A history of any length as a few hundred points."""

import math
from dataclasses import dataclass
from typing import Any

MOST_POINTS = 400


@dataclass(frozen=True, slots=True)
class _Spread:
    total: float
    count: int
    low: float
    high: float

    def __add__(self, other: "_Spread") -> "_Spread":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return _Spread(self.total + other.total, self.count + other.count, low, high)


_Point = dict[str, _Spread]


class Curves:
    """Each point covers `stride` steps, which doubles whenever there would be too many points.

    A point keeps its lowest and highest value beside the mean, so a spike in one round stays in sight.
    """

    def __init__(self) -> None:
        self._points: list[_Point] = []
        self._stride, self._steps = 1, 0

    def add(self, values: dict[str, float]) -> None:
        """The next step's values. One that is absent or not finite leaves a gap."""
        point = {name: _Spread(v, 1, v, v) for name, v in values.items() if math.isfinite(v)}
        if self._steps == self._stride * MOST_POINTS:
            self._points = list(map(_merged, self._points[::2], self._points[1::2]))
            self._stride *= 2
        self._points.append(_merged(self._points.pop(), point) if self._steps % self._stride else point)
        self._steps += 1

    def table(self) -> dict[str, Any]:
        """`steps` has each point's last step, and `series` a list as long for each name and statistic."""
        names = {name for point in self._points for name in point}
        return {
            "stride": self._stride,
            "steps": [min(n * self._stride, self._steps) for n in range(1, len(self._points) + 1)],
            "series": {name: _columns([point.get(name) for point in self._points]) for name in sorted(names)},
        }


def _merged(first: _Point, second: _Point) -> _Point:
    return first | {name: first[name] + value if name in first else value for name, value in second.items()}


def _columns(spreads: list[_Spread | None]) -> dict[str, list[float | None]]:
    return {
        "mean": [spread and spread.total / spread.count for spread in spreads],
        "low": [spread and spread.low for spread in spreads],
        "high": [spread and spread.high for spread in spreads],
    }
