"""A simulated fleet for a cluster job: its data, its devices and their drop-outs."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
from flwr.app import Message

from ...client.cluster.learner import open_model
from ...client.cluster.rows import label_names, read_examples, rows_for
from ...client.data import Examples
from ...client.data.archives import Archive, is_archive, read_archive
from ...client.device import Device
from ...client.storage import MemorySource, NoStore
from ...protocol import messages
from ...protocol.cluster.job import DEFAULT_MIN_GROUP, ClusterJob
from ...protocol.cluster.messages import TRAIN
from ...protocol.cluster.trained import Description, class_count
from ...protocol.errors import InputError
from ...protocol.job import parse_job
from ...protocol.model_file import ModelFile
from ...protocol.settings import build, setting
from ...strategies.cluster import limits
from ...strategies.cluster.account import metrics
from ...strategies.cluster.terms import name_classes
from ..app import Rehearsal
from ..job_file import JobFile
from ..models import load_model
from . import partition
from .fork import map_in_forks
from .grid import unavailable
from .profiles import simulated_profile

_DATA_SUFFIXES = (".npz", ".csv", ".tsv")


@dataclass(frozen=True, kw_only=True)
class Simulation:
    data: str = setting(
        "An `.npz`, a CSV file or a folder of images, to be split; or a folder with one of those per device."
    )
    test: str | None = setting("Rows to score the final model on. Default: the devices' own.", None)
    dirichlet: float | None = setting(
        "Skews the split: the smaller, the fewer classes a device has. Default: an even split.", None, above=0
    )
    dropout: float = setting("The chance that a device misses a round.", 0.0, least=0, below=1)


class SimulatedFleet:
    """Making one checks the job's model and data, before anything is trained or written."""

    def __init__(self, job_file: JobFile, loading: Callable[[], ModelFile] | None = None) -> None:
        self.settings = build(Simulation, job_file.simulate, "simulate.")
        data = job_file.path(self.settings.data)
        files = _device_files(data)
        if files and self.settings.dirichlet is not None:
            raise InputError(f"{data} holds a file per device, so simulate.dirichlet has nothing to split.")
        if files and job_file.table.get("devices", len(files)) != len(files):
            raise InputError(f"devices = {job_file.table['devices']}, and {data} has data for {len(files)}.")
        job = parse_job(job_file.table | {"devices": len(files)}) if files else job_file.job
        assert isinstance(job, ClusterJob)
        job.check_min_group(job.min_group or DEFAULT_MIN_GROUP)
        self.job, self.job_file = job, dataclasses.replace(job_file, job=job)
        # Archives are the one kind of data that can be read without the model, so while it is being exported.
        tests = [job_file.path(self.settings.test)] if self.settings.test else []
        sources = [read_archive(p, labelled=True) if is_archive(p) else p for p in (files or [data]) + tests]
        self.model = model = loading() if loading else load_model(job_file.path(job.model), job.batch_size)
        limits.check(job, model, wide=False)
        sets = _fitted(sources, job, model)
        test = sets.pop() if tests else None
        _check(job, model, sets, test)
        self.rehearsal = Rehearsal(model, None if test is None else _tester(model, test))
        self.data = dict(zip(_names(files), sets, strict=True)) if files else self._split(sets[0])

    def devices(self) -> list[Device]:
        min_group = self.job.min_group or DEFAULT_MIN_GROUP
        return [
            Device(simulated_profile(name, self.job.seed, min_group), MemorySource(examples), NoStore())
            for name, examples in self.data.items()
        ]

    def drop_out(self, message: Message, deliver: Callable[[Message], Message]) -> Message:
        """A device that misses a round never gets its plan."""
        fields = message.content[messages.RECORD]
        if self.settings.dropout and fields["kind"] == "plan":
            plan = messages.decode(fields)
            draw = Random(repr((self.job.seed, plan.shape.round, message.metadata.dst_node_id)))
            if plan.shape.task == TRAIN and draw.random() < self.settings.dropout:
                return unavailable(message)
        return deliver(message)

    def _split(self, examples: Examples) -> dict[str, Examples]:
        count, alpha, rng = self.job.devices, self.settings.dirichlet, np.random.default_rng(self.job.seed)
        if alpha is None:
            shares = partition.even(len(examples), count, rng)
        else:
            shares = partition.dirichlet(examples.y, count, alpha, rng)
        width = len(str(count))
        return {f"device-{index:0{width}}": examples.take(rows) for index, rows in enumerate(shares, 1)}


def _device_files(data: Path) -> list[Path]:
    """Each device's data, if that is what `data` holds: tables, or folders that hold folders of images."""

    def entries(folder: Path) -> list[Path]:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__", "~$")))

    inside = entries(data) if data.is_dir() else []
    nested = [
        path for path in inside if path.is_dir() and entries(path) and all(map(Path.is_dir, entries(path)))
    ]
    tables = [path for path in inside if path.suffix.lower() in _DATA_SUFFIXES]
    holds_classes = not nested and len(tables) < sum(map(Path.is_dir, inside))
    return [] if holds_classes else sorted(nested + tables)


def _fitted(sources: list[Path | Archive], job: ClusterJob, model: ModelFile) -> list[Examples]:
    """Files are parsed on all cores. Each archive is let go of as soon as it has been converted."""
    read = partial(read_examples, job=job, model=model)
    paths = [source for source in sources if isinstance(source, Path)]
    parsed = dict(zip(paths, map_in_forks(read, paths), strict=True))
    taken = (sources.pop(0) for _ in range(len(sources)))
    return [parsed[source] if isinstance(source, Path) else read(source) for source in taken]


def _names(files: list[Path]) -> list[str]:
    stems = [path.stem.strip()[:50] for path in files]
    return stems if len(set(stems)) == len(stems) else [f"{s}-{index}" for index, s in enumerate(stems, 1)]


def _check(job: ClusterJob, model: ModelFile, sets: list[Examples], test: Examples | None) -> None:
    """Refuse now, naming the file, what the devices or the final test would refuse later."""
    classes, count = job.classes, class_count(model.loss, model.outputs)
    if classes is None and count and any(examples.class_names() for examples in sets):
        names = {name for examples in sets for name in label_names(examples)}
        classes = name_classes(names, count, sets[0].name if len(sets) == 1 else "The devices' data")
    if test is not None and not len(test):
        raise InputError(f"{test.name} has no rows to test on.")
    for examples in sets if test is None else [*sets, test]:
        rows_for(model, examples, sets[0].columns, classes)


def _tester(model: ModelFile, test: Examples) -> Callable[[np.ndarray, Description], dict[str, float]]:
    def score(weights: np.ndarray, about: Description) -> dict[str, float]:
        rows = rows_for(model, test, about.columns, about.classes)
        found = open_model(model.for_devices())[1].evaluate(weights, rows.x, rows.y)
        return metrics(model.loss, found.loss, found.accuracy)

    return score
