import pytest

from support import loopback


@pytest.fixture
def isolated(tmp_path):
    """Runs a command in `tmp_path` and a loopback-only namespace, checks its status and gives its output."""
    if not loopback.available():
        pytest.skip(loopback.NEEDS)

    def run(*command, status=0, **env):
        done = loopback.run(command, env, tmp_path)
        printed = done.stdout + done.stderr
        assert done.returncode == status and "Traceback" not in printed, printed
        return printed

    return run
