"""Where a strategy reports to, and resumes from. A strategy does no I/O but through its `Grid` and this."""

import os
from typing import Any


class Journal:
    """Keeps a run's record in memory. The run folder extends it to write files. All values are JSON."""

    def __init__(self) -> None:
        self.run = os.urandom(16)  # names the run across resumes
        self.history: list[dict[str, Any]] = []
        self.status: dict[str, Any] = {}
        self.checkpoint: dict[str, Any] | None = None

    def record(self, entry: dict[str, Any]) -> None:
        """A round or epoch has ended."""
        self.history.append(entry)

    def show(self, **facts: Any) -> None:
        """Update what the operator's page and the progress bar show."""
        self.status = self.status | facts

    def say(self, text: str) -> None:
        """Tell the operator something."""

    def save(self, checkpoint: dict[str, Any]) -> None:
        """A resumed run starts from this, with the history recorded so far. It must hold no secret."""
        self.checkpoint = checkpoint
