"""Umbel runs as one `serve` and two `join` processes over TLS, with fresh secret batches each epoch unless
the row says otherwise. Its time includes metrics and checkpoints. SecretFlow SPU 0.9.5 runs as two
processes under SEMI2K at the fastest settings found: no TLS, no separate dealer, fixed batches, the masked
table cached, local truncation, and one compiled program an epoch. SPU keeps pre-activations secret, where
Umbel's server sees them shuffled; its RR22 matching needs no third party. Both get the same made-up table of
100 columns, and must learn it. W1 is logistic regression on 100,000 rows in batches of 1,024; W2 the same in
batches of 128; W3 a 100-64-32-1 ReLU network on 20,000 rows in batches of 256. Times run from the first
training message to the last, so they leave out start-up, reading, and SPU's compiling and sharing of inputs.
Matching starts from CSV files on both sides. Each figure is the best of two runs."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.deployment import Deployment
from umbel.client.data import read_table

from . import spu_peer
from .rows import Row, table
from .vertical import WORKLOADS, check_learnt, job_for, two_tables

_REPEATS = 2
_RACES: list[tuple[str, dict[str, int], str, int]] = [
    ("W1", {}, "exact", 5),
    ("W2", {}, "exact", 10),
    ("W3", {}, "exact", 3),
    ("W1", {"epochs": 10, "reshuffle_every": 10}, "linear", 2),
]


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        return [*(_race(Path(scratch), *race) for race in _RACES), _matching(Path(scratch))]


def deployed(scratch: Path, files: dict[str, Path], settings: dict[str, Any]) -> dict[str, Any]:
    with Deployment(tempfile.mkdtemp(dir=scratch)) as deployment:
        deployment.serve(job_for(deployment.folder, files, settings))
        for name, path in files.items():
            deployment.join(name, path)
        return deployment.finish()


def _race(scratch: Path, name: str, changes: dict[str, int], sigmoid: str, floor: int) -> Row:
    rows, settings = WORKLOADS[name][0], WORKLOADS[name][1] | changes
    files, ours, theirs = two_tables(scratch, rows), [], []
    sizes = [settings[key] for key in ("batch_size", "epochs", "learning_rate")]
    for _ in range(_REPEATS):
        result = deployed(scratch, files, settings)
        peer = spu_peer.measure(
            "train.py", _pooled(files), *sizes, sigmoid, *settings.get("hidden", ()), cwd=scratch
        )
        check_learnt("Umbel", result["metrics"]["accuracy"])
        check_learnt("SPU", peer["accuracy"])
        ours.append(result["train_seconds"])
        theirs.append(peer["seconds"])
    work = f"{name}, {settings['epochs']} epochs" + (", `reshuffle_every = 10`" if changes else "")
    return Row(work, min(ours), "s", f"SPU, {sigmoid} sigmoid", min(theirs), floor=floor)


def _matching(scratch: Path, ids: int = 100_000) -> Row:
    files = two_tables(scratch, ids, columns=2)
    ours = [deployed(scratch, files, {"model": "logistic", "epochs": 1}) for _ in range(_REPEATS)]
    theirs = [spu_peer.measure("match.py", *files.values(), cwd=scratch) for _ in range(_REPEATS)]
    if {result["rows_matched"] for result in ours} | {peer["matched"] for peer in theirs} != {ids}:
        raise SystemExit("Some ids were not matched.")
    seconds = min(result["match_seconds"] for result in ours), min(peer["seconds"] for peer in theirs)
    return Row(f"Matching {ids:,} ids a side", seconds[0], "s", "SPU, RR22", seconds[1], floor=2)


def _pooled(files: dict[str, Path]) -> Path:
    path = files["party0"].with_name("pooled.npz")
    if not path.exists():
        columns = {}
        for party in (read_table(file, text=["id"]) for file in files.values()):
            order = np.argsort(party.text("id"))
            columns |= {name: party.numbers(name)[order] for name in party.columns if name != "id"}
        labels = columns.pop("label")
        np.savez(path, x=np.column_stack(list(columns.values())).astype(np.float32), y=labels)
    return path


if __name__ == "__main__":
    print(table(run()))
