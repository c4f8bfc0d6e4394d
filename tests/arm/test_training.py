"""Bundles under qemu, installed by their own installer, in real jobs beside this machine's own devices."""

import csv
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from support.arm import PI32, PI64, TRIXIE
from support.deployment import PATIENCE, Deployment
from support.pi import Pi
from umbel.server.simulation import digits

pytestmark = pytest.mark.arm

SYSTEMS = {str(system): system for system in (PI32, PI64, TRIXIE)}
ROUNDS = 30
PAIRS = "--min-group", "2"  # the smallest pods that still mask
VERTICAL_JOB = f"""\
model = "mlp"
hidden = [8]
parties = {[*SYSTEMS, "native"]}
label_party = "{PI32}"
epochs = 6
batch_size = 200
learning_rate = 1.0
"""


@pytest.fixture
def pis(archives, emulators, tmp_path):
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(closing(Pi(archives[system.target], system.python, tmp_path / name)))
            for name, system in SYSTEMS.items()
        }


def test_pis_train_with_each_strategy(pis, tmp_path):
    """One story, because installing under emulation takes longer than training."""
    with Deployment(tmp_path / "deployment") as deployment:

        def install(name):
            data = pis[name].add_data("my rows.csv", "")
            pis[name].install(deployment.invite, "--data", data, "--name", name, *PAIRS)

        with ThreadPoolExecutor() as pool:
            list(pool.map(install, pis))
        train_in_clusters(deployment, pis, digits.demo(tmp_path).parent)
        train_vertically(deployment, pis, tmp_path)
    assert "not in the Pi bundle" in pis[str(PI32)].umbel("serve", "job.toml", status=2)


def boot(deployment, pis, tables):
    """Start each Pi's service as its unit does, and a native device for each other table."""
    deployment.devices.clear()
    for name, table in tables.items():
        if name in pis:
            pis[name].add_data("my rows.csv", table)
            deployment.devices[name] = deployment.start(name, umbel=pis[name].service)
        else:
            (path := deployment.folder / f"{name}.csv").write_text(table)
            deployment.join(name, path, *PAIRS)


def train_in_clusters(deployment, pis, demo):
    """Each Pi alone holds one digit, so the model knows it only if that Pi's updates arrived intact."""
    header, *rows = (demo / "train.csv").read_text().splitlines()
    labels = column(demo / "train.csv", "digit")
    names = [*pis, "native-a", "native-b", "native-c"]
    owners = np.where(np.isin(labels, ["0", "1", "2"]), labels.astype(int), np.arange(len(rows)) % len(names))
    settings = f"devices={len(names)}", f"rounds={ROUNDS}", "min_group=2", f"round_timeout={PATIENCE}"
    deployment.serve(demo / "job.toml", *(f"--set={setting}" for setting in settings))
    boot(
        deployment,
        pis,
        {name: "\n".join([header, *np.array(rows)[owners == i]]) for i, name in enumerate(names)},
    )
    result = deployment.finish()
    assert result["rounds_completed"] == ROUNDS and result["metrics"]["accuracy"] > 0.8

    def predict(pi):
        pi.umbel("predict", pi.home, "--data", demo / "test.csv", "--out", pi.data / "scores.csv")
        return column(pi.data / "scores.csv", "prediction")

    deployment.run("predict", deployment.out, "--data", demo / "test.csv", "--out", demo / "scores.csv")
    native, truth = column(demo / "scores.csv", "prediction"), column(demo / "test.csv", "digit")
    assert all(np.mean(native[truth == digit] == digit) > 0.3 for digit in "012")
    with ThreadPoolExecutor() as pool:
        assert all(np.mean(scores == native) > 0.99 for scores in pool.map(predict, pis.values()))


def train_vertically(deployment, pis, folder):
    """The label depends on every party's column alike: without any one, the AUC would be about 0.92."""
    rng = np.random.default_rng(0)
    columns = dict(zip([*pis, "native"], rng.normal(size=(4, 1000)), strict=True))
    labels, tables = np.where(sum(columns.values()) > 0, "yes", "no"), {}
    for name, values in columns.items():
        rows = [["id", name, "label"], *([10**17 + i, values[i], labels[i]] for i in rng.permutation(1000))]
        tables[name] = "\n".join(",".join(map(str, row if name == str(PI32) else row[:2])) for row in rows)
    (folder / "vertical.toml").write_text(VERTICAL_JOB)
    deployment.serve(folder / "vertical.toml", out=folder / "vertical")
    boot(deployment, pis, tables)
    result = deployment.finish()
    assert result["rows_matched"] == 1000 and result["metrics"]["auc"] > 0.98


def column(path, name):
    return np.array([row[name] for row in csv.DictReader(path.read_text().splitlines())])
