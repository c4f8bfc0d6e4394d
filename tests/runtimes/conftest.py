import pytest
from flwr.clientapp import ClientApp

from support import loopback
from support.command import umbel
from umbel.client.supernode import supernode_app
from umbel.server.simulation.grid import LocalGrid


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


@pytest.fixture(scope="session")
def invite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("supernode") / "federation"
    umbel("init", folder, "--address", "127.0.0.1:9093")
    return str(folder / "invite.txt")


@pytest.fixture
def nodes(invite, tmp_path, monkeypatch):
    """Makes a grid, in `tmp_path`, with a node for each node config."""
    monkeypatch.chdir(tmp_path)

    def grid(*configs, app=None):
        outer, inner = ClientApp(), app or supernode_app()

        @outer.train()
        def configured(message, context):
            index = context.node_config["partition-id"]
            context.node_config.update({"invite": invite, "home": f"home-{index}"} | configs[index])
            return inner(message, context)

        return LocalGrid(outer, len(configs))

    return grid
