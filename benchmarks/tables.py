"""Made-up data, models and job files of any size."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from umbel.client.data import write_predictions as write_csv

from . import fashion

_PIXELS = 784
_WEIGHTS_A_UNIT = _PIXELS + 11  # of the hidden layer


def write_job(folder: Path, settings: Mapping[str, Any]) -> Path:
    """Keys may be dotted, as in `simulate.data`."""
    path = folder / "job.toml"
    path.write_text("".join(f"{key} = {json.dumps(value, default=str)}\n" for key, value in settings.items()))
    return path


def examples(path: Path, rows: int, columns: int, classes: int = 10) -> Path:
    """Random rows with random labels, as `.npz` or CSV."""
    rng = np.random.default_rng(0)
    x, y = rng.random((rows, columns), np.float32), rng.integers(classes, size=rows)
    if path.suffix == ".npz":
        np.savez(path, x=x, y=y)
    else:
        write_csv(path, {f"x{index}": x[:, index].round(3) for index in range(columns)} | {"label": y})
    return path


def party_tables(folder: Path, rows: int, columns: int, parties: int, classes: int) -> dict[str, Path]:
    """A CSV file for each party, each in its own order. The first holds labels that a linear model fits."""
    rng, paths = np.random.default_rng(0), {}
    x = rng.standard_normal((rows, columns), np.float32).round(3)
    y = (x @ rng.standard_normal((columns, classes), np.float32)).argmax(axis=1)
    for party, own in enumerate(np.array_split(np.arange(columns), parties)):
        order, name = rng.permutation(rows), f"party{party}"
        table = {"id": [f"C{row}" for row in order], **{f"x{index}": x[order, index] for index in own}}
        paths[name] = folder / f"{name}.csv"
        write_csv(paths[name], table | ({} if party else {"label": y[order]}))
    return paths


def model_of(weights: int) -> tuple[Path, Path]:
    """A dense classifier of about that size: its `.keras` file, and that file exported."""
    return fashion.mlp(_PIXELS, round(weights / _WEIGHTS_A_UNIT), 10)


def photos(path: Path, count: int, side: int) -> Path:
    """A folder of JPEG files in ten classes."""
    noise = np.random.default_rng(0).integers(256, size=(side // 8, side // 8, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((side, side)).save(original := path.with_suffix(".jpg"))
    for index in range(count):
        (path / f"class {index % 10}").mkdir(parents=True, exist_ok=True)
        (path / f"class {index % 10}" / f"{index}.jpg").hardlink_to(original)
    return path
