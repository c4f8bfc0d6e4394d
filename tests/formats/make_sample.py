"""`python -m formats.make_sample NAME`, in tests/: keep what this release stores, as NAME.tar.gz.

Run it once for each change of a stored format. Never remake or remove a sample.

    cluster/, vertical/   the demos' run folders, each with the scores that this release gives
    paused/               a federation, three devices' homes and a run, all killed in the middle of it
    parties/              a federation, and two parties' homes after training

Its keys and invites are made for it, and open nothing else. The data are the demos' public tables.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from support.command import umbel
from support.deployment import Deployment

PAUSED = "--set=devices=3", "--set=min_group=1", "--set=rounds=60"
PARTIES = "clinic", "lab"


def score(folder, strategy, out):
    run = folder / strategy
    files = [f"{name}={run}/demo/{name}.csv" for name in PARTIES]
    data = files if strategy == "vertical" else [run / "demo/test.csv"]
    umbel("predict", run, *(f"--data={file}" for file in data), "--out", out)


def start_cluster(deployment, folder, *options):
    demo = folder / "cluster/demo"
    deployment.serve(demo / "job.toml", *PAUSED, *options)
    for index in 1, 2, 3:
        deployment.join(f"pi-{index}", demo / f"devices/{index}.csv", "--min-group=1")


def start_vertical(deployment, folder, *options, consent=()):
    demo = folder / "vertical/demo"
    deployment.serve(demo / "job.toml", *options)
    for name in PARTIES:
        deployment.join(name, demo / f"{name}.csv", *consent)


def make(folder):
    for strategy in "cluster", "vertical":
        umbel("simulate", "--demo", strategy, "--out", folder / strategy)
        score(folder, strategy, folder / f"{strategy}.csv")
    with Deployment(folder / "paused") as deployment:
        start_cluster(deployment, folder)
        deployment.wait_for_history(10)
    assert len(deployment.history) < 60
    with Deployment(folder / "parties") as deployment:
        start_vertical(deployment, folder)
        deployment.finish()


def _stored(entry):
    unneeded = entry.name.endswith((".log", ".html", ".png", ".keras", "train.csv"))
    return None if unneeded else entry


if __name__ == "__main__":
    sample = Path(__file__).with_name(f"{sys.argv[1]}.tar.gz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sample, "x:gz") as archive:
        make(Path(scratch))
        archive.add(scratch, ".", filter=_stored)
