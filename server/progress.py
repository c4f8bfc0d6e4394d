"""A run's progress on the terminal: a bar with the live loss or, in a log, a line now and then."""

import time
from pathlib import Path
from typing import Any, Self

import rich.progress
from rich.console import Console

_BAR_SECONDS, _LOG_SECONDS = 0.1, 2.0
_SCORES = ("loss", "accuracy", "auc", "rmse")


def scores(facts: dict[str, Any]) -> str:
    return ", ".join(f"{name} {facts[name]:.4g}" for name in _SCORES if facts.get(name) is not None)


def conclusion(result: dict[str, Any], folder: Path) -> str:
    """A finished run in a sentence or two."""
    took = f" in {result['train_seconds']:.1f} s" if result.get("train_seconds") else ""
    where = f" on {result['metrics_on']}" if "metrics_on" in result else ""
    found = scores(result.get("metrics") or {})
    return f"Finished{took}{f': {found}{where}' if found else ''}. The run is in {folder}."


class Progress:
    """Its `say` and `watch` are what a `RunFolder` takes. It starts no thread, so the process may fork."""

    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}"),
            rich.progress.BarColumn(),
            rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
            rich.progress.TextColumn("{task.fields[scores]}"),
            console=self._console,
            auto_refresh=False,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", scores="")
        self._shown, self._next = "", 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print("".join(c if c.isprintable() else " " for c in text), soft_wrap=True)

    def watch(self, status: dict[str, Any]) -> None:
        step, steps, now = status.get("step"), status.get("steps"), time.monotonic()
        if not step or not steps or (now < self._next and step < steps):
            return
        place, latest = f"{status.get('unit', 'step').capitalize()} {int(step)}/{steps}", scores(status)
        if self._console.is_terminal:
            self._bar.update(self._task, description=place, completed=step, total=steps, scores=latest)
            self._bar.start()
            self._bar.refresh()
            self._next = now + _BAR_SECONDS
        elif place != self._shown and latest:
            self.say(f"{place}: {latest}")
            self._shown, self._next = place, now + _LOG_SECONDS
