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
    """The demo's folder, with job.toml, test.csv and devices/1.csv to 12.csv."""
    return digits.demo(tmp_path_factory.mktemp("cluster")).parent
