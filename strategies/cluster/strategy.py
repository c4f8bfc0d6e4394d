"""`ClusterGossip`: a census, the rounds, the average of the last results, and its evaluation."""

import dataclasses
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Result, Strategy

from ...protocol.cluster import ring
from ...protocol.cluster.job import ClusterJob
from ...protocol.cluster.messages import AVERAGE, EVALUATE, SCORE_WORDS, TRAIN, Final, Terms
from ...protocol.cluster.trained import Description, class_count
from ...protocol.errors import UmbelError
from ...protocol.messages import Done, Stop
from ...protocol.model_file import ModelFile
from ..fleet import Fleet
from ..journal import Journal
from . import account, limits, terms
from .assembly import Assembly
from .attendance import Attendance
from .roster import Roster

_LAST_CALL_SECONDS = 5.0  # for absent devices, before the final model is made and handed out
_USUAL_WEIGHT = 8.0  # the narrow ring is not tried for an average unless it has room for this


class ClusterGossip(Strategy):
    """Trains `model` on the devices of a grid. The server sees no update, and no model until the last.

    With a `fixed_fleet` no other device will come, so one that refuses the job ends the run.
    After `start`, `weights` and `description` are the final model and `outcome` sums the run up.
    """

    def __init__(
        self, job: ClusterJob, model: ModelFile, journal: Journal | None = None, fixed_fleet: bool = False
    ) -> None:
        self.job, self.model, self.journal = job, model, journal or Journal()
        self.weights, self.outcome = model.initial, dict[str, Any]()
        self._fixed_fleet, self._said = fixed_fleet, set[str]()
        self._saved = self.journal.checkpoint or {}
        self._trained: bool = self._saved.get("trained", False)
        self._wide: bool = self._saved.get("wide", False)
        limits.check(job, model, self._wide)

    def summary(self) -> None:
        job, size = self.job, self.model.initial.size
        rounds = f"{job.round_count} round{'s' * (job.round_count != 1)}"
        self.journal.say(f"Cluster gossip: {job.devices} devices, {rounds}, {size:,} weights.")

    def start(self, grid: Grid, release: bool = True) -> Result:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Run the job, which holds the rounds and the timeout that Flower's `start` takes as arguments.

        Without `release` the devices stay until `release()` is called, so that results can be saved first.
        """
        self._fleet = Fleet(grid, self.job, self.journal)
        here = Attendance(self._fleet, self.job, self.model.for_devices(), self._fixed_fleet)
        self._assembly = Assembly(here, Roster(**self._saved.get("roster", {})), self._saved.get("rounds", 0))
        self.summary()
        try:
            self._open()
            result = self._train(grid)
            self._close(grid, result)
        except UmbelError as error:
            self._fleet.stop(error.exit_status, str(error))
            raise
        if release:
            self.release()
        return result

    def release(self) -> None:
        """Send home the devices that hold the final model."""
        self._fleet.ask(dict.fromkeys(self._served, Stop(0, "The job has finished.")), Done)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Hop 1's plans. They carry no global model, because there is none."""
        self._assembly.muster()
        self._assembly.tend_pods()
        self.journal.show(phase="training", deadline=time.time() + self.job.round_timeout)
        return self._plan_round(server_round)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        """Hops 2 to 4. The server learns only the fleet's mean loss and accuracy."""
        assembly = self._assembly
        assembly.gather(self._exchange, replies)
        if self._exchange.overflowed:
            limits.check(self.job, self.model, wide=True)
            self._wide = True
            self.journal.say("Some values are large, so from now on each takes 8 bytes instead of 4.")
            again = self._plan_round(server_round)
            assembly.gather(self._exchange, self._fleet.send(again))
        self._save()  # each device has now stored what the last round gave it
        exchange = self._exchange
        exchange.complete()
        assembly.here.hold(exchange.results)
        assembly.roster.last_targets, assembly.rounds_done = exchange.targets, server_round
        self._trained |= bool(exchange.results)
        scores = account.scores(exchange, self.model.loss)
        self._record(scores)
        return None, MetricRecord({**scores})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Ask each device to score the model that it holds, on its own rows."""
        self._exchange, plans = self._assembly.plan(self._assembly.shape(EVALUATE, SCORE_WORDS))
        return plans

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord | None:
        self._assembly.gather(self._exchange, replies)
        self._exchange.complete()
        return MetricRecord({**account.scores(self._exchange, self.model.loss)})

    def _open(self) -> None:
        assembly, model = self._assembly, self.model
        self.journal.show(
            phase="gathering", unit="round", step=assembly.rounds_done, steps=self.job.round_count
        )
        if self._saved:
            self._terms = assembly.here.terms = Terms(**self._saved["terms"])
            self.journal.say(f"Resuming after round {assembly.rounds_done}.")
            assembly.call_back(self.job.round_timeout)
        else:
            self._terms = assembly.here.terms = terms.agree(assembly, class_count(model.loss, model.outputs))
        self.description = Description.of(model, self.job.label, self._terms.columns, self._terms.classes)
        self._started = time.perf_counter() - self._saved.get("seconds", 0)

    def _train(self, grid: Grid) -> Result:
        result, assembly = Result(), self._assembly
        if not assembly.roster.pods:
            self.journal.say("Too few devices have rows to fill a pod.")
            return result
        for number in range(assembly.rounds_done + 1, self.job.round_count + 1):
            plans = list(self.configure_train(number, result.arrays, ConfigRecord(), grid))
            _, metrics = self.aggregate_train(number, self._fleet.send(plans))
            result.train_metrics_clientapp[number] = metrics or MetricRecord()
        return result

    def _close(self, grid: Grid, result: Result) -> None:
        assembly, rounds = self._assembly, self._assembly.rounds_done
        self.journal.show(phase="averaging", deadline=None)
        assembly.call_back(min(self.job.round_timeout, _LAST_CALL_SECONDS))
        if self._trained:
            self.weights = self._average()
        else:
            self.journal.say("No device contributed in any round, so the model is unchanged.")
        seconds = self._progress()["seconds"]
        replies = self._fleet.ask(dict.fromkeys(assembly.here.present, Final(self.weights)), Done)
        self._served = [name for name, reply in replies.items() if isinstance(reply, Done)]
        assembly.here.held.clear()
        assembly.here.behind.clear()
        plans = list(self.configure_evaluate(rounds, result.arrays, ConfigRecord(), grid))
        metrics = self.aggregate_evaluate(rounds, self._fleet.send(plans)) or MetricRecord()
        result.evaluate_metrics_clientapp[rounds] = metrics
        result.arrays = ArrayRecord(list(self.model.arrays(self.weights)))
        self.outcome = {
            "metrics": dict(metrics),
            "metrics_on": "the devices' own rows",
            "train_seconds": seconds,
            **self._progress()["traffic"],
            "rounds_completed": rounds,
            "model_changed": self._trained,
        }

    def _average(self) -> np.ndarray:
        wide = self._wide or ring.limit(self.job.devices, wide=False) < _USUAL_WEIGHT
        for exchange, total in self._assembly.totals(AVERAGE, self.model.initial.size, wide):
            return (ring.decode(total) / exchange.counted).astype(np.float32)
        raise UmbelError("No pod could take part in the final average. The same command resumes the run.")

    def _plan_round(self, number: int) -> list[Message]:
        assembly, model = self._assembly, self.model
        catching_up = not assembly.here.behind.isdisjoint(assembly.here.present)
        parameters = self.job.mixes_parameters(number) or catching_up
        words = self.job.vector_words(model.initial.size, model.trainable, parameters)
        shape = assembly.shape(TRAIN, SCORE_WORDS, words, wide=self._wide, parameters=parameters)
        self._exchange, plans = assembly.plan(shape)
        return plans

    def _progress(self) -> dict[str, Any]:
        """The time and traffic of this attempt and those before it."""
        traffic = Counter(self._fleet.traffic())
        traffic.update(self._saved.get("traffic", {}))
        return {"seconds": time.perf_counter() - self._started, "traffic": dict(traffic)}

    def _save(self) -> None:
        self.journal.save(
            {
                "rounds": self._assembly.rounds_done,
                "roster": self._assembly.roster.saved(),
                "terms": dataclasses.asdict(self._terms),
                "trained": self._trained,
                "wide": self._wide,
                **self._progress(),
            }
        )

    def _record(self, scores: dict[str, float]) -> None:
        exchange, number, progress = self._exchange, self._assembly.rounds_done, self._progress()
        absent = (name for pod in self._assembly.roster.pods for name in pod if name not in exchange.cards)
        sat_out = dict.fromkeys(absent, "it was not connected") | exchange.sat_out
        notes = account.shortfalls(exchange)
        for note in [*notes, *account.troubles(exchange)]:
            if note not in self._said:
                self._said.add(note)
                self.journal.say(f"Round {number}: {note}")
        contributors = sum(len(table.contributors) for table in exchange.tables)
        self.journal.record(
            {"round": number, **scores, "contributors": contributors, "seconds": progress["seconds"]}
            | progress["traffic"]
            | {"sat_out": sat_out, "notes": notes}
        )
        self.journal.show(step=number, clusters=account.picture(exchange), sat_out=sat_out, **scores)
