"""A run's files.

run.json         the format, the run's id and its job
history.jsonl    a line per round or epoch, written as it goes
checkpoint.json  what a resumed run starts from, and how many lines of history it covers
report.html      the operator's page as the run left it, however it ended
result.json      written last, so a folder whose result says "finished" is whole
"""

import json
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from ..protocol.errors import InputError, check_format
from ..protocol.files import write_atomically
from ..protocol.job import job_table
from ..protocol.locks import locked
from ..strategies.journal import Journal
from .job_file import JobFile
from .page.document import document
from .page.view import View

FORMAT = 1
_MAY_CHANGE_ON_RESUME = {"round_timeout"}


def read_run(folder: str | Path) -> dict[str, Any]:
    """The contents of run.json: `run`, the id in hex, and `job`, its settings."""
    path = Path(folder) / "run.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no run.json.")
    run = _read_json(path)
    check_format(run.get("format"), FORMAT, str(path))
    return run


def check_unused(path: Path) -> None:
    """Refuse a folder that holds anything but a run that never got going."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and a run needs a folder.")
    if not path.exists() or all(entry.name.endswith(".draft") for entry in path.iterdir()):
        return
    if not (path / "run.json").exists():
        raise InputError(f"{path} already holds other files. Choose a new or empty folder with --out.")
    if _has_begun(path):
        raise InputError(f"{path} already holds a run. Choose another folder with --out, or remove that one.")


class RunFolder(Journal):
    """A `Journal` on disk, and a context manager that holds the folder against other processes.

    With `resume`, a folder that holds this job's run is picked up where it stopped.
    """

    def __init__(
        self,
        path: str | Path,
        job_file: JobFile,
        resume: bool = True,
        say: Callable[[str], None] = print,
        watch: Callable[[dict[str, Any]], None] = lambda _: None,
    ) -> None:
        super().__init__()
        self.path, self.job = Path(path), job_table(job_file.job)
        self.result: dict[str, Any] = {}
        self._resumable, self._say, self._watch = resume, say, watch
        self.resumed = resume and (self.path / "run.json").exists() and _has_begun(self.path)
        if not self.resumed:
            check_unused(self.path)
        self.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(locked(self.path))
            self._pick_up() if self.resumed else self._begin()
            self._lock = stack.pop_all()
        self._view = View(self.run, self.job)
        for entry in self.history:
            self._view.record(entry)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._lock:
            if error is not None:
                self.abandon(error)

    @property
    def finished(self) -> bool:
        return self.result.get("status") == "finished"

    def record(self, entry: dict[str, Any]) -> None:
        super().record(entry)
        self._view.record(entry)
        with (self.path / "history.jsonl").open("ab") as history:
            history.write(_line(entry))

    def show(self, **facts: Any) -> None:
        super().show(**facts)
        self._watch(self.status)

    def say(self, text: str) -> None:
        self._view.say(text)
        self._say(text)

    def save(self, checkpoint: dict[str, Any]) -> None:
        super().save(checkpoint)
        if self._resumable:
            state = {"format": FORMAT, "history": len(self.history), "state": checkpoint}
            self.write("checkpoint.json", _line(state))

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.path / name, content)

    def finish(self, outcome: dict[str, Any]) -> None:
        self._conclude({"status": "finished", **outcome})

    def abandon(self, cause: BaseException) -> None:
        """Put on record what ended the run, unless it had ended already."""
        if not self.result:
            failure = {"status": "failed", "error": str(cause) or type(cause).__name__}
            self._conclude(failure if isinstance(cause, Exception) else {"status": "interrupted"})

    def snapshot(self) -> dict[str, Any]:
        """What the page shows now. Any thread may ask."""
        return self._view.snapshot(self.status, self.result)

    def _conclude(self, outcome: dict[str, Any]) -> None:
        result = {"format": FORMAT, "strategy": self.job["strategy"], **outcome}
        self.write("report.html", document(self._view.snapshot(self.status, result)))
        self.write("result.json", _line(result, indent=2))
        self.result = result

    def _forget_ending(self) -> None:
        for name in "result.json", "report.html":
            (self.path / name).unlink(missing_ok=True)

    def _begin(self) -> None:
        self.write("run.json", _line({"format": FORMAT, "run": self.run.hex(), "job": self.job}, indent=2))
        self.write("history.jsonl", b"")
        self._forget_ending()

    def _pick_up(self) -> None:
        run = read_run(self.path)
        for name in sorted((self.job.keys() | run["job"].keys()) - _MAY_CHANGE_ON_RESUME):
            if self.job.get(name) != run["job"].get(name):
                raise InputError(
                    f"{self.path} holds a run with {name} = {run['job'].get(name)!r}, and this job has "
                    f"{self.job.get(name)!r}. Resume with the same job, or choose another folder with --out."
                )
        self.run = bytes.fromhex(run["run"])
        result, saved = _read_json(self.path / "result.json"), _read_json(self.path / "checkpoint.json")
        self.checkpoint = saved.get("state")
        lines = (self.path / "history.jsonl").read_bytes().split(b"\n")[:-1]  # a kill can cut the last short
        if result.get("status") == "finished":
            self.result = result
        else:
            lines = lines[: saved.get("history", 0)]
            self.write("history.jsonl", b"".join(line + b"\n" for line in lines))
            self._forget_ending()
        self.history = [_parse(line, self.path / "history.jsonl") for line in lines]


def _has_begun(path: Path) -> bool:
    history = path / "history.jsonl"
    return (
        (path / "checkpoint.json").exists()
        or (history.exists() and history.stat().st_size > 0)
        or _read_json(path / "result.json").get("status") == "finished"
    )


def _line(value: Any, indent: int | None = None) -> bytes:
    return json.dumps(value, indent=indent).encode() + b"\n"


def _read_json(path: Path) -> dict[str, Any]:
    return _parse(path.read_bytes(), path) if path.exists() else {}


def _parse(text: bytes, path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged.") from error
