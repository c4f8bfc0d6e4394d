import pytest

from umbel.client.data import read_table


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes exactly as given, and return the path."""

    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def column(saved):
    """Read cells as the column `x` of a table. The first is on line 2."""

    def read(*cells, delimiter=","):
        rows = [f'r{row}{delimiter}"{cell}"' for row, cell in enumerate(cells)]
        return read_table(saved("\n".join([f"id{delimiter}x", *rows])))["x"]

    return read
