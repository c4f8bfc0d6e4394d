import pytest

from support.deployment import Deployment
from umbel.server.simulation import digits


@pytest.fixture
def deployment(tmp_path):
    with Deployment(tmp_path / "deployment") as deployment:
        yield deployment
        assert "Traceback" not in deployment.logs(), deployment.logs()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The demo's job.toml and test.csv, and its training rows dealt into devices/0.csv to 11.csv."""
    folder = digits.demo(tmp_path_factory.mktemp("cluster")).parent
    header, *rows = (folder / "train.csv").read_text().splitlines()
    (folder / "devices").mkdir()
    for index in range(12):
        (folder / f"devices/{index}.csv").write_text("\n".join([header, *rows[index::12]]))
    return folder
