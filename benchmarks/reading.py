"""Reading users' files into typed columns: Umbel beside pandas' C reader, and beside a plain Pillow loop.

Each side runs once in a process of its own, and is charged the CPU time and the growth in peak memory of the
reading alone. pandas is told the separator, the decimal mark, the thousands separator and the format of each
date, which Umbel has to work out. Both sides read ids as text, and other text as categories. The Pillow loop
opens, converts and resizes each image, and does not turn it upright.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tests.support.deployment import megabytes

from .fashion import CACHE
from .rows import Row, table
from .tables import photos

_PANDAS = "pandas==3.1.2"
_ROWS_AT_A_TIME = 10_000
_SHAPE = 64, 64, 3

Cells = Callable[[np.random.Generator, int], list[str]]


def _numbers(columns: int, empty: float = 0, delimiter: str = ",", mark: str = ".") -> Cells:
    def cells(rng: np.random.Generator, rows: int) -> list[str]:
        pool = np.array([f"{value:.4f}".replace(".", mark) for value in rng.normal(size=10_000)], object)
        pool[: int(empty * len(pool))] = ""
        return [delimiter.join(row) for row in rng.choice(pool, (rows, columns)).tolist()]

    return cells


def _customers(rng: np.random.Generator, rows: int) -> list[str]:
    moments = np.datetime64("2015-01-01T00:00:00") + rng.integers(300_000_000, size=rows)
    return [
        f'town {town},{at:%d/%m/%Y},{at:%Y-%m-%d %H:%M:%S},"{amount:,.2f}",{town % 3 == 0}'
        for town, at, amount in zip(
            rng.integers(50, size=rows).tolist(), moments.tolist(), rng.lognormal(9, 1, rows), strict=True
        )
    ]


@dataclass(frozen=True)
class _Csv:
    rows: int
    columns: int
    cells: Cells
    pandas: dict[str, Any] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        rng, delimiter = np.random.default_rng(0), self.pandas.get("sep", ",")
        with path.open("w") as file:
            print("id", *(f"x{index}" for index in range(self.columns)), sep=delimiter, file=file)
            for start in range(0, self.rows, _ROWS_AT_A_TIME):
                rows = self.cells(rng, min(_ROWS_AT_A_TIME, self.rows - start))
                file.writelines(f"C{at:07}{delimiter}{row}\n" for at, row in enumerate(rows, start))


_TABLES = {
    "100,000 x 100 numbers": _Csv(100_000, 100, _numbers(100)),
    "1,000,000 x 100 numbers": _Csv(1_000_000, 100, _numbers(100)),
    "5,000 x 3,000 numbers": _Csv(5_000, 3_000, _numbers(3_000)),
    "100,000 x 100, decimal commas, 5% empty": _Csv(
        100_000, 100, _numbers(100, 0.05, ";", ","), {"sep": ";", "decimal": ","}
    ),
    "500,000 rows of text, dates, times and amounts": _Csv(
        500_000,
        5,
        _customers,
        {
            "thousands": ",",
            "dtype": {"id": str, "x0": "category"},
            "parse_dates": ["x1", "x2"],
            "date_format": {"x1": "%d/%m/%Y", "x2": "ISO8601"},
        },
    ),
}
_FOLDERS = {"10,000 JPEG images of 96 x 96": (10_000, 96), "50 photos of 9 megapixels": (50, 3000)}


def run() -> list[Row]:
    rows = []
    for work in [*_TABLES, *_FOLDERS]:
        peer = "pandas" if work in _TABLES else "Pillow loop"
        with TemporaryDirectory() as folder:
            path = Path(folder, "data")
            _TABLES[work].write(path) if work in _TABLES else photos(path, *_FOLDERS[work])
            ours, theirs = (_in_subprocess(side, work, path) for side in ("umbel", peer))
        rows.append(Row(f"{work}: time", ours[0], "s", peer, theirs[0]))
        rows.append(Row(f"{work}: memory", ours[1], "MB", peer, theirs[1]))
    return rows


def _in_subprocess(side: str, work: str, path: Path) -> list[float]:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    if side == "pandas":  # kept apart, since Keras and scikit-learn load it wherever they find it
        environment["PYTHONPATH"] = str(target := CACHE / "pandas")
        if not target.exists():
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", target, _PANDAS]
            subprocess.run(install, check=True)
    command = [sys.executable, "-m", "benchmarks.reading", side, work, path]
    return json.loads(subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[1]))


def _reader(side: str, work: str) -> Callable[[Path], object]:
    from PIL import Image

    if side == "pandas":
        import pandas  # pyright: ignore[reportMissingImports]

        return lambda path: pandas.read_csv(path, **{"dtype": {"id": str}} | _TABLES[work].pandas)
    if side == "umbel":
        from umbel.client import data  # pyright: ignore[reportMissingImports]

        if work in _TABLES:
            return lambda path: data.read_table(path, text=["id"])
        return lambda path: data.load_examples(path, None, _SHAPE)
    return lambda path: np.stack(
        [
            np.asarray(Image.open(file).convert("RGB").resize(_SHAPE[:2], Image.Resampling.BILINEAR))
            for file in sorted(path.glob("*/*.jpg"))
        ]
    )


def _measure(side: str, work: str, path: str) -> list[float]:
    read = _reader(side, work)
    before, start = megabytes("self", "VmHWM"), time.process_time()
    read(Path(path))
    return [time.process_time() - start, megabytes("self", "VmHWM") - before]


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])) if sys.argv[1:] else table(run()))
