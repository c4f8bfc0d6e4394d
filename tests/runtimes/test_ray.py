"""`--engine ray`. Ray starts only through `isolated`."""

import json
import sys
from pathlib import Path

import pytest

from support.command import umbel
from umbel.protocol.errors import InputError
from umbel.server import simulate

SHORT = ["rounds=5", "simulate.dropout=0.1"]
UNTIL_RAY_ASKS = """
import os, pathlib, ray, time
ray.init("local", include_dashboard=False, num_cpus=0)
while "outside" not in pathlib.Path(os.environ["SPY_LOG"]).read_text():
    time.sleep(0.1)
"""
ON_A_CLUSTER = """
ray start --head --port 6400 --num-cpus 2 --include-dashboard false >/dev/null 2>&1 &&
RAY_ADDRESS=127.0.0.1:6400 umbel simulate --demo vertical --engine ray --out ray --set epochs=3 &&
python -c "import ray; ray.init('127.0.0.1:6400'); print([a['State'] for a in ray.state.actors().values()])"
"""


@pytest.fixture
def spied(tmp_path):
    """An ordinary home, and a mock in place of the web."""
    return {"HOME": tmp_path, "PYTHONPATH": Path(__file__).with_name("spy"), "SPY_LOG": tmp_path / "spy.log"}


@pytest.mark.ray
def test_a_cluster_job_gives_the_same_model_and_contacts_nothing(isolated, spied, tmp_path):
    options = [f"--set={setting}" for setting in SHORT]
    unset = {"RAY_USAGE_STATS_ENABLED": None, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": None}
    printed = isolated("umbel", "simulate", "--engine", "ray", "--out", "ray", *options, **spied, **unset)
    local = simulate(set=SHORT, out=tmp_path / "local", quiet=True)
    assert any(entry["sat_out"] for entry in local.history) and local.metrics["accuracy"] > 0.7
    assert (tmp_path / "ray/model.tflite").read_bytes() == (tmp_path / "local/model.tflite").read_bytes()
    seen = spied["SPY_LOG"].read_text()
    assert "default_worker.py" in seen and "outside" not in seen and "dashboard.py" not in seen
    assert all(line.startswith(("Cluster", "Round", "Finished")) for line in printed.splitlines()), printed


@pytest.mark.ray
def test_the_mock_is_asked_for_cloud_metadata_by_ray_as_it_comes(isolated, spied):
    isolated(sys.executable, "-c", UNTIL_RAY_ASKS, **spied)
    assert any("outside" in line and "metadata" in line for line in spied["SPY_LOG"].read_text().splitlines())


@pytest.mark.ray
def test_a_vertical_job_on_an_existing_cluster_brings_the_shares_home(isolated, tmp_path):
    printed = isolated("sh", "-c", ON_A_CLUSTER)
    assert "['DEAD', 'DEAD']" in printed, "the cluster ran the job, outlives it and has its CPUs back"
    assert "clinic: Its share of the model is saved" in printed
    local = simulate(demo="vertical", set=["epochs=3"], out=tmp_path / "local", quiet=True)
    assert json.loads((tmp_path / "ray/result.json").read_text())["metrics"] == local.metrics
    for run in "ray", "local":
        data = [f"--data={party}={run}/demo/{party}.csv" for party in ("clinic", "lab")]
        umbel("predict", run, *data, "--out", f"{run}.csv", cwd=tmp_path)
    assert (tmp_path / "ray.csv").read_text() == (tmp_path / "local.csv").read_text()


@pytest.mark.ray
@pytest.mark.parametrize(
    ("address", "status", "cause"), [("127.0.0.1:6400", 1, "refused"), ("127.0.0.1", 2, "HOST:PORT")]
)
def test_a_wrong_address_is_named_at_once(isolated, tmp_path, address, status, cause):
    printed = isolated("umbel", "simulate", "--engine", "ray", status=status, RAY_ADDRESS=address)
    assert "RAY_ADDRESS" in printed and cause in printed and not (tmp_path / "runs").exists()


def test_an_engine_that_is_not_there_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r"\.\[ray\]"):
        simulate(engine="ray", out=tmp_path / "run")
    with pytest.raises(InputError, match="Did you mean 'ray'"):
        simulate(engine="Ray", out=tmp_path / "run")
