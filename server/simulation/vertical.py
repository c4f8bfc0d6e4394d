"""Vertical jobs with every party on this machine: training, joint prediction and opening the model."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ...client.device import Device
from ...client.seat import Source, Store
from ...client.storage import FileSource, FolderStore, MemorySource
from ...client.vertical.holdings import read_training_table
from ...client.vertical.opening import COEFFICIENTS, NETWORK
from ...client.vertical.party import PREDICTIONS
from ...client.vertical.vault import LATEST
from ...protocol.errors import InputError, suggest
from ...protocol.files import write_atomically
from ...protocol.job import parse_job
from ...protocol.settings import build, setting
from ...protocol.vertical.job import VerticalJob
from ...protocol.wire import Buffer
from ...strategies.vertical.strategy import ThirdPartyActivation
from ..job_file import JobFile
from ..run_folder import read_run
from .grid import local_grid
from .profiles import simulated_profile

Report = Callable[[str], None]
Place = str | Path

_DEMO_JOB = """\
# The Wisconsin breast-cancer table (Wolberg, Street and Mangasarian), as scikit-learn ships it.
strategy = "vertical"
model = "logistic"
parties = ["clinic", "lab"]
label_party = "clinic"
label = "diagnosis"
id = "patient"

[simulate.data]
clinic = "clinic.csv"
lab = "lab.csv"
"""


@dataclass(frozen=True, kw_only=True)
class Simulation:
    data: dict[str, str] = setting("Each party's CSV file, as a table of name = path.")
    consent: list[Literal["few-rows"]] | None = setting("What every simulated party consents to.", None)


def demo(folder: Path) -> Path:
    """The clinic has the diagnosis and 10 columns. The lab has 20 more, in another order of rows."""
    from sklearn.datasets import load_breast_cancer

    from ...client.data import write_predictions as write_csv

    table: Any = load_breast_cancer()
    patients = {"patient": [f"P{row:04d}" for row in range(len(table.data))]}
    columns = list(zip(map(str, table.feature_names), table.data.T, strict=True))
    diagnosis = {"diagnosis": table.target_names[table.target].tolist()}
    write_csv(folder / "clinic.csv", patients | diagnosis | dict(columns[:10]))
    write_csv(
        folder / "lab.csv", {name: cells[::-1] for name, cells in (patients | dict(columns[10:])).items()}
    )
    (folder / "job.toml").write_text(_DEMO_JOB)
    return folder / "job.toml"


def devices(job_file: JobFile, out: Path, report: Report) -> list[Device]:
    """The parties, with their tables read, so that a bad file is refused before the run begins."""
    job, simulation = job_file.job, build(Simulation, job_file.simulate, "simulate.")
    assert isinstance(job, VerticalJob)
    if job.task != "train":
        raise InputError(f"A simulation trains. To {job.task}, run `umbel {job.task}` on its run folder.")
    _check_everyone(job, simulation.data, "simulate.data has no file for {}.")
    parties = []
    for name in job.parties:
        source = MemorySource(read_training_table(job_file.path(simulation.data[name]), job, name))
        store = FolderStore(out / "parties" / name)
        parties.append(_device(job, name, source, store, simulation.consent or (), report))
    return parties


def predict(run_folder: Place, data: Mapping[str, Place], out: Place, report: Report = print) -> None:
    """Score the rows that every party's file has. `out` gets what the label party would."""
    job = _job_of(Path(run_folder), "predict")
    _check_everyone(job, data, "No data were given for {}. Every party takes part: --data PARTY=FILE.")
    sources = {name: FileSource(Path(path)) for name, path in data.items()}
    write_atomically(out, _carry_out(job, run_folder, sources, report)[PREDICTIONS])


def open_model(run_folder: Place, consents: Collection[str], out: Place) -> None:
    """Write the model in the clear: a CSV file of coefficients, or an .npz file for a network."""
    job = _job_of(Path(run_folder), "open")
    _check_everyone(job, consents, "Opening the model shows every party's weights, and {} has not consented.")
    name = NETWORK if job.model == "mlp" else COEFFICIENTS
    if Path(out).suffix.lower() != Path(name).suffix:
        raise InputError(f"This model opens as a {Path(name).suffix} file, so --out must end in that.")
    sources = dict.fromkeys(job.parties, MemorySource(None))
    write_atomically(out, _carry_out(job, run_folder, sources, lambda _: None)[name])


@dataclass(frozen=True)
class _Overlay:
    """Reads a party's folder, and keeps what it writes in memory."""

    base: Store
    written: dict[str, bytes] = field(default_factory=dict)

    def get(self, name: str) -> bytes | None:
        return self.written.get(name) or self.base.get(name)

    def put(self, name: str, *parts: Buffer) -> None:
        self.written[name] = b"".join(parts)


def _carry_out(
    job: VerticalJob, folder: Place, sources: Mapping[str, Source], report: Report
) -> dict[str, bytes]:
    """The files that the task gives the label party."""
    stores = {name: _Overlay(FolderStore(Path(folder, "parties", name))) for name in job.parties}
    parties = [_device(job, name, sources[name], stores[name], [job.task], report) for name in job.parties]
    with local_grid(parties) as grid:
        ThirdPartyActivation(job).start(grid)
    return stores[job.label_party].written


def _device(
    job: VerticalJob, name: str, source: Source, store: Store, consents: Collection[str], report: Report
) -> Device:
    profile = simulated_profile(name, job.seed, consents=frozenset(consents))
    return Device(profile, source, store, lambda line: report(f"{name}: {line}"))


def _job_of(run_folder: Path, task: Literal["predict", "open"]) -> VerticalJob:
    run = read_run(run_folder)
    job = parse_job(run["job"])
    if not isinstance(job, VerticalJob):
        raise InputError(f"{run_folder} holds a cluster run, whose model is already in the clear.")
    if not (run_folder / "parties").is_dir():
        raise InputError(
            f"{run_folder} holds no party's share. Parties on separate machines use "
            f"`umbel serve JOB --set task={task}` and `umbel join --consent {task}`."
        )
    if not Path(run_folder, "parties", job.label_party, LATEST).exists():
        raise InputError(f"The run in {run_folder} did not finish, so it has no model.")
    return replace(job, task=task, trained=run["run"])


def _check_everyone(job: VerticalJob, names: Collection[str], lacking: str) -> None:
    for name in names:
        if name not in job.parties:
            raise InputError(f"The job has no party {name!r}. {suggest(name, job.parties)}")
    if missing := [name for name in job.parties if name not in names]:
        raise InputError(lacking.format(", ".join(missing)))
