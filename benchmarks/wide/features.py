"""What users do, at any size. Each gives its seconds, or None if the interface does not offer it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tests.support.deployment import Deployment

from .. import fashion
from ..tables import examples, model_of, party_tables, photos
from . import phone
from .interfaces import COMMAND, LINK, PYTHON, RAY, Interface, Job, command, python

_PIXELS = 784


@dataclass(frozen=True)
class Feature:
    title: str
    sizes: tuple[int, int, int]
    seconds: Callable[[Interface, Deployment, int], float | None]

    @property
    def unit(self) -> str:
        return self.title.split()[-1]


def _cluster_job(way: Interface, deployment: Deployment, data: Path | None = None, **settings: Any) -> Job:
    usual = {"model": model_of(100_000)[1], "devices": 9, "rounds": 5, "local_steps": 1}
    settings = usual | {"learning_rate": 0.01} | way.cluster | settings
    data = data or examples(deployment.folder / "rows.npz", 32, _PIXELS)
    return Job(deployment, settings, {f"device-{index}": data for index in range(settings["devices"])})


def _vertical_job(
    way: Interface, deployment: Deployment, rows: int, columns: int, parties: int = 2, classes: int = 2
) -> Job:
    files = party_tables(deployment.folder, rows, columns, parties, classes)
    model = "logistic" if classes == 2 else "softmax"
    settings = {"strategy": "vertical", "model": model, "parties": list(files), "label_party": "party0"}
    settings |= {"epochs": 3} | way.vertical
    if "steps" in settings:
        settings["batch_size"] = min(rows // settings.pop("steps"), 50_000)
    return Job(deployment, settings, files)


def _first_round(way: Interface, deployment: Deployment, data: Path | None = None, **settings: Any) -> float:
    return way.run(replace(_cluster_job(way, deployment, data, rounds=1, **settings), until=1))


def _export(way: Interface, deployment: Deployment, weights: int) -> float | None:
    source, out = model_of(weights)[0], deployment.folder / "model.tflite"
    if way is COMMAND:
        return command("export", source, "--out", out)
    if way is PYTHON:
        return python("umbel.edge.export", source, out)
    return None if way is phone.PHONE else _first_round(way, deployment, model=source)


def _csv(way: Interface, deployment: Deployment, rows: int) -> float:
    return _first_round(way, deployment, examples(deployment.folder / "rows.csv", rows, _PIXELS))


def _images(way: Interface, deployment: Deployment, count: int) -> float:
    folder = photos(deployment.folder / "images", count, 96)
    return _first_round(way, deployment, folder, model=fashion.mlp(_PIXELS, 64, 10)[1])


def _weights(way: Interface, deployment: Deployment, weights: int) -> float:
    return way.run(_cluster_job(way, deployment, model=model_of(weights)[1]))


def _rounds(way: Interface, deployment: Deployment, rounds: int) -> float:
    return way.run(_cluster_job(way, deployment, model=model_of(1000)[1], rounds=rounds))


def _devices(way: Interface, deployment: Deployment, devices: int) -> float:
    return way.run(_cluster_job(way, deployment, devices=devices))


def _resume(way: Interface, deployment: Deployment, weights: int) -> float | None:
    if way in _SIMULATIONS:
        return None
    job = _cluster_job(way, deployment, model=model_of(weights)[1])
    job = replace(job, settings=job.settings | {"rounds": 10_000}, until=2)
    if way is phone.PHONE:
        return phone.reload(job)
    LINK.run(job)
    return way.run(replace(job, until=len(deployment.history) + 1))


def _predict(way: Interface, deployment: Deployment, rows: int) -> float | None:
    if way not in (COMMAND, PYTHON):
        return None
    run, out = deployment.out, deployment.folder / "scores.csv"
    command("simulate", "--out", run)
    data = examples(deployment.folder / "new.npz", rows, 64)
    if way is COMMAND:
        return command("predict", run, "--data", data, "--out", out)
    return python(f"{__package__}.calls.predict", run, data)


def _vertical(way: Interface, deployment: Deployment, rows: int, columns: int, **more: int) -> float | None:
    return None if way is phone.PHONE else way.run(_vertical_job(way, deployment, rows, columns, **more))


def _predict_jointly(way: Interface, deployment: Deployment, rows: int) -> float | None:
    if way in (RAY, phone.PHONE):
        return None
    job, run, out = _vertical_job(way, deployment, 1000, 20), deployment.out, deployment.folder / "scores.csv"
    (way if way in _SIMULATIONS else LINK).run(job)
    files = party_tables(deployment.folder, rows, 20, 2, 2)
    if way is COMMAND:
        return command("predict", run, *(f"--data={name}={files[name]}" for name in files), "--out", out)
    if way is PYTHON:
        return python("umbel.server.simulation.vertical.predict", run, files, out)
    deployment.out = deployment.folder / "scoring"
    return way.run(replace(job, settings=job.settings | {"task": "predict"}, files=files))


_SIMULATIONS = COMMAND, PYTHON, RAY
_WEIGHTS, _ROWS = (10_000, 1_000_000, 10_000_000), (1000, 100_000, 1_000_000)
FEATURES = [
    Feature("Export: {} weights", _WEIGHTS, _export),
    Feature("Reading CSV: {} rows of 785 a device", (100, 1000, 10_000), _csv),
    Feature("Reading images: {} a device", (20, 200, 2000), _images),
    Feature("Training, with checkpoints: {} weights", _WEIGHTS, _weights),
    Feature("History and report: {} rounds", (10, 100, 1000), _rounds),
    Feature("A fleet: {} devices", (10, 100, 1000), _devices),
    Feature("Resuming: {} weights", _WEIGHTS, _resume),
    Feature("Prediction: {} rows", _ROWS, _predict),
    Feature("Five parties: {} rows", (500, 20_000, 200_000), partial(_vertical, columns=100, parties=5)),
    Feature("100 classes: {} rows", (2000, 10_000, 100_000), partial(_vertical, columns=100, classes=100)),
    Feature(
        "A wide table: {} columns",
        (20, 300, 3000),
        lambda way, deployment, columns: _vertical(way, deployment, 10_000, columns),
    ),
    Feature("Joint prediction: {} rows", _ROWS, _predict_jointly),
]
