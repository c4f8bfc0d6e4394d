"""What an audit finds, and the rule that turns scores into a verdict."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

_STANDARD_ERRORS = 5  # luck goes this far once in three million
_LEAST_GAIN = 0.01  # of the room that the totals leave


@dataclass(frozen=True)
class Scores:
    """How well one method did on three views. Each is a number from 0 to 1, or one for each of many trials.

    Trials are paired: the same row or value has the same place in all three. Single numbers say that
    `totals` is an exact bound, which no luck can pass.
    """

    method: str
    chance: float
    totals: np.ndarray | float
    umbel: np.ndarray | float
    baseline: np.ndarray | float

    def margin(self, scores: np.ndarray | float) -> float:
        """By how much `scores` may pass the totals before luck is ruled out."""
        gains = np.asarray(scores, float) - self.totals
        # A few trials can agree by luck and show no spread at all, hence the second term.
        noise = _STANDARD_ERRORS * (float(gains.std()) / math.sqrt(gains.size) + gains.ndim / gains.size)
        return noise + _LEAST_GAIN * (1 - _success(self.totals)) + 1e-6

    def beats_totals(self, scores: np.ndarray | float) -> bool:
        return _success(scores) - _success(self.totals) > self.margin(scores)


@dataclass(frozen=True)
class Finding:
    """One check from one role's view. `margin` is how far `umbel` may pass `totals` by luck."""

    role: str
    secret: str  # labels, update, sender, ids, rows, columns, ...
    question: str
    method: str
    chance: float
    totals: float
    umbel: float
    baseline: float
    margin: float
    verdict: Literal["safe", "leak", "unproven"]


def judge(role: str, secret: str, question: str, methods: Iterable[Scores]) -> Finding:
    """Report a method that leaks if there is one, or else the best of those that work on the baseline."""

    def rank(one: Scores) -> tuple[bool, bool, float, float]:
        leaks, works = one.beats_totals(one.umbel), one.beats_totals(one.baseline)
        return leaks, works, _success(one.umbel), _success(one.baseline)

    worst = max(methods, key=rank)
    leaks, works, *_ = rank(worst)
    successes = _success(worst.totals), _success(worst.umbel), _success(worst.baseline)
    verdict = "leak" if leaks else "safe" if works else "unproven"
    return Finding(
        role, secret, question, worst.method, worst.chance, *successes, worst.margin(worst.umbel), verdict
    )


def _success(scores: np.ndarray | float) -> float:
    return max(0.0, float(np.mean(scores)))


@dataclass(frozen=True)
class Audit:
    run: str  # what was simulated
    baseline: str
    findings: list[Finding]
    revealed: list[str]  # what the design shows on purpose
    advice: list[str]  # settings of the job that weaken a protection

    @property
    def leaks(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == "leak"]
