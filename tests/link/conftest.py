import pytest

from support.link import Federation


@pytest.fixture
def federation(tmp_path):
    with Federation(tmp_path) as federation:
        yield federation
