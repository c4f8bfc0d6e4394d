"""All that the page shows. It is made from the journal alone, so no device is asked anything for it."""

import heapq
import math
import statistics
import threading
import time
from collections import Counter, deque
from typing import Any

from .curves import Curves

_SCORES = ("loss", "accuracy", "auc", "rmse", "r2")
_COSTS = ("seconds", "round_trips", "bytes_up", "bytes_down")
_FROM_STATUS = ("phase", "step", "steps", "waiting_for", "clusters", "rows", "rows_matched", "columns")
_MOST_MESSAGES, _MOST_ABSENTEES, _PACE_STEPS = 100, 10, 50


class View:
    """Takes in each round or epoch once, so a snapshot costs the same however long the run has been.

    The strategy's thread feeds it while the link's may be reading.
    """

    def __init__(self, run: bytes, job: dict[str, Any]) -> None:
        self._about = {"run": run.hex(), "job": job}
        self._lock = threading.Lock()
        self._curves = Curves()
        self._latest: dict[str, Any] = {}
        self._totals: dict[str, float] = dict.fromkeys(_COSTS, 0.0)
        self._paces = deque[float](maxlen=_PACE_STEPS)
        self._absences, self._last_reasons = Counter[str](), dict[str, str]()
        self._messages = deque[tuple[float, str]](maxlen=_MOST_MESSAGES)

    def record(self, entry: dict[str, Any]) -> None:
        with self._lock:
            spent = {name: entry[name] - self._totals[name] for name in _COSTS if name in entry}
            self._totals |= {name: entry[name] for name in spent}
            self._paces.append(spent.get("seconds", 0))
            traffic = {name: spent[name] for name in ("bytes_up", "bytes_down") if name in spent}
            self._curves.add(_scores(entry) | traffic)
            self._absences.update(entry.get("sat_out", {}).keys())
            self._last_reasons |= entry.get("sat_out", {})
            self._latest = entry

    def say(self, text: str) -> None:
        with self._lock:
            self._messages.append((time.time(), text))

    def snapshot(self, status: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
        """`result` is empty for as long as the run goes on."""
        with self._lock:
            latest, deadline = self._latest, status.get("deadline")
            absentees = heapq.nlargest(_MOST_ABSENTEES, self._absences.items(), key=lambda item: item[1])
            totals = self._totals | {name: result[name] for name in _COSTS if name in result}
            return {
                **self._about,
                "step": latest.get("round", latest.get("epoch", 0)),
                **{name: status[name] for name in _FROM_STATUS if name in status},
                "status": result.get("status", "running"),
                "error": result.get("error"),
                "connected": status.get("connected", []),
                "seconds_left": self._seconds_left(status),
                "deadline_in": deadline and max(0, deadline - time.time()),
                "scores": _scores(latest),
                "final_scores": _scores(result.get("metrics", {})),
                "final_scores_on": result.get("metrics_on"),
                "totals": totals | {"seconds": result.get("train_seconds", totals["seconds"])},
                "curves": self._curves.table(),
                "sat_out": latest.get("sat_out", {}),
                "notes": latest.get("notes", []),
                "absentees": [(name, count, self._last_reasons[name]) for name, count in absentees],
                "messages": list(self._messages),
            }

    def _seconds_left(self, status: dict[str, Any]) -> float | None:
        if not self._paces or "steps" not in status:
            return None
        return statistics.fmean(self._paces) * (status["steps"] - status["step"])


def _scores(facts: dict[str, Any]) -> dict[str, float]:
    return {name: facts[name] for name in _SCORES if math.isfinite(facts.get(name, math.nan))}
