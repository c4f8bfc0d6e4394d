"""What each release stored still opens, whole."""

import csv
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from formats.make_sample import score, start_cluster, start_vertical
from support.deployment import Deployment
from umbel.client.phone import Phone
from umbel.client.storage import MemoryStore
from umbel.edge.bundle.installer import Installation
from umbel.protocol.invite import Address, Invite


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda path: path.name)
def sample(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path / "sample", filter="tar")
    return tmp_path / "sample"


def take_over(deployment, stored):
    """Put the stored federation, homes and run in the deployment's place, at its port."""
    shutil.rmtree(deployment.federation)
    shutil.copytree(stored, deployment.folder, dirs_exist_ok=True)
    address = Address("127.0.0.1", deployment.port)
    deployment.invite.write_text(replace(Invite.read(deployment.invite), address=address).code)
    return f"--listen={address}"


def probabilities(path):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    return np.array([[float(row[key]) for key in row if key.startswith("p_")] for row in rows])


@pytest.mark.parametrize("strategy", ["cluster", "vertical"])
def test_a_run_folder_scores_as_it_did(sample, strategy, tmp_path):
    score(sample, strategy, tmp_path / "scores.csv")
    expected = probabilities(sample / f"{strategy}.csv")
    assert expected.size > 1000
    np.testing.assert_allclose(probabilities(tmp_path / "scores.csv"), expected, atol=1e-4)


def test_a_killed_run_resumes_from_its_devices_checkpoints(sample, tmp_path):
    with Deployment(tmp_path / "now") as deployment:
        listen = take_over(deployment, sample / "paused")
        before = deployment.history
        start_cluster(deployment, sample, listen)
        assert deployment.finish()["rounds_completed"] == 60
        assert deployment.history[:8] == before[:8]
        assert max(entry["loss"] for entry in deployment.history[8:]) < before[0]["loss"] / 2


def test_parties_score_with_the_shares_in_their_homes(sample, tmp_path):
    with Deployment(tmp_path / "now") as deployment:
        listen = take_over(deployment, sample / "parties")
        deployment.out = tmp_path / "scoring"
        start_vertical(deployment, sample, listen, "--set=task=predict", consent=["--consent=predict"])
        deployment.finish()
        found = probabilities(deployment.home("clinic") / "predictions.csv")
    assert np.abs(found - probabilities(sample / "vertical.csv")).mean() < 0.05


def test_a_pis_service_keeps_its_settings(tmp_path):
    (tmp_path / "etc/umbel-device").mkdir(parents=True)
    (tmp_path / "etc/umbel-device/service.json").write_text(
        '{"format": 1, "data": "/srv/a.csv", "user": "pi", "name": "shed", "min_group": 4, "consent": []}'
    )
    expected = {"data": "/srv/a.csv", "user": "pi", "name": "shed", "min_group": 4}
    assert Installation(tmp_path).earlier_settings() == expected


def test_a_phone_keeps_its_name_and_key():
    files = {"home.json": b'{"format": 1, "name": "phone-0a1b2c3d", "key": "%s"}' % (b"07" * 32)}
    url = Invite.first(Address("127.0.0.1", 8443), bytes(32)).url
    phone = Phone(url, MemoryStore(dict(files)), lambda _: None)
    assert (phone.name, phone._key) == ("phone-0a1b2c3d", bytes([7] * 32))
