"""Vertical training as a Flower strategy: the server is the third party that computes the activation."""

import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Result, Strategy

from ...protocol.errors import UmbelError
from ...protocol.vertical.job import VerticalJob
from ..fleet import Fleet
from ..journal import Journal
from .attempt import Attempt
from .gate import Gatekeeper, Watch
from .parties import Interrupted, Parties

_MOST_REFUSALS = 3  # in a row, with no epoch between them


@dataclass
class _Standing:
    """The server's checkpoint. It holds no secret."""

    epoch: int = 0
    best_epoch: int = 0  # whose model the run would finish with
    metrics: dict[str, float] = field(default_factory=dict)  # of that model
    seconds: float = 0.0
    traffic: dict[str, int] = field(default_factory=dict)


class ThirdPartyActivation(Strategy):
    """Runs a `VerticalJob`. The model stays with the parties as shares, so the `Result` has no arrays.

    `watch` is shown every value that the server sees in the clear.
    """

    def __init__(self, job: VerticalJob, journal: Journal | None = None, watch: Watch | None = None) -> None:
        self.job, self.journal = job, journal or Journal()
        self.outcome: dict[str, Any] = {}
        self._keeper = Gatekeeper(watch)
        self._standing = _Standing(**(self.journal.checkpoint or {}))

    def start(self, grid: Grid, *_: Any, release: bool = True, **__: Any) -> Result:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Carry out the job's task. Without `release`, the parties stay until `release()` is called."""
        self._fleet = fleet = Fleet(grid, self.job, self.journal)
        for name, count in self._standing.traffic.items():
            setattr(fleet, name, count)
        try:
            self._persevere()
        except UmbelError as error:
            fleet.stop(error.exit_status, str(error))
            raise
        except Exception:
            fleet.stop(1, "The server failed. Its operator can see why.")
            raise
        if release:
            self.release()
        history = {entry["epoch"]: MetricRecord(entry) for entry in self.journal.history}
        return Result(evaluate_metrics_clientapp=history)

    def release(self) -> None:
        self._fleet.stop()

    def _persevere(self) -> None:
        """Wait for all parties, and whenever one is lost, go on from the last epoch with fresh keys."""
        refusals: list[int] = []
        while True:
            try:
                return self._attempt()
            except Interrupted as error:
                refusals += [self._standing.epoch] * error.refused
                if refusals.count(self._standing.epoch) >= _MOST_REFUSALS:
                    raise
                self.journal.say(f"{error} The job goes on when all parties are back.")

    def _attempt(self) -> None:
        job, journal = self.job, self.journal
        journal.show(phase="waiting", parties=job.parties, unit="epoch")
        parties = Parties(self._fleet, job)
        journal.show(phase="matching")
        attempt = Attempt(job, parties, self._keeper, self._standing.epoch)
        outcome: dict[str, Any] = {"task": job.task, "model_id": attempt.model_id}
        if job.task != "open":
            outcome |= {
                "rows_matched": attempt.rows,
                "rows": attempt.sizes,
                "match_seconds": attempt.match_seconds,
            }
        journal.show(phase={"train": "training", "predict": "predicting", "open": "opening"}[job.task])
        widths = attempt.plan.widths.items()
        columns = {name: width - (name == job.helper) for name, width in widths}  # less the bias
        journal.show(rows_matched=attempt.rows, rows=attempt.sizes, columns=columns)
        if job.task == "train":
            outcome |= self._train(attempt)
        elif job.task == "predict":
            attempt.predict()
        else:
            attempt.open()
        self.outcome = {"metrics": {}, "train_seconds": 0.0} | outcome | self._fleet.traffic()

    def _train(self, attempt: Attempt) -> dict[str, Any]:
        plan, standing = attempt.plan, self._standing
        self.journal.show(step=standing.epoch, steps=plan.epochs)
        resumed, patience = standing.epoch, self.job.patience or plan.epochs
        while standing.epoch < min(plan.epochs, standing.best_epoch + patience):
            self._epoch(attempt, standing.epoch + 1, first=standing.epoch == resumed)
        attempt.finish(standing.metrics)
        return {
            "metrics": standing.metrics,
            "metrics_on": "the validation rows" if plan.held_rows else "a sample of the training rows",
            "train_seconds": standing.seconds,
            "epochs_completed": standing.epoch,
            "best_epoch": standing.best_epoch,
            "steps": standing.epoch * plan.steps,
            "batch_size": plan.batch,
            "learning_rate": plan.rate,
            "output": plan.output,
        }

    def _epoch(self, attempt: Attempt, epoch: int, first: bool) -> None:
        job, standing, began = self.job, self._standing, time.perf_counter()
        if first or job.l2:
            attempt.rebase(attempt.plan.kept_by_decay(job.l2, epoch))
        attempt.train(epoch)
        metrics = attempt.validate(epoch)
        best = not job.keeps_best or not standing.metrics or metrics["loss"] < standing.metrics["loss"]
        attempt.save(epoch, best)
        seconds, traffic = time.perf_counter() - began, self._fleet.traffic()
        standing.epoch, standing.seconds, standing.traffic = epoch, standing.seconds + seconds, traffic
        if best:
            standing.best_epoch, standing.metrics = epoch, metrics
        self.journal.record({"epoch": epoch, **metrics, "seconds": standing.seconds, **traffic})
        self.journal.save(asdict(standing))
        self.journal.show(step=epoch, **metrics)

    def summary(self) -> None:
        self.journal.say(f"Vertical {self.job.model} between {', '.join(self.job.parties)}.")

    # Flower's rounds have one hop that trains and one that evaluates. An epoch has a hop for every step,
    # so `start` drives it and these four have no use.

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        return []

    def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> tuple[None, None]:
        return None, None

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None
