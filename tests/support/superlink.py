"""A stock SuperLink and its SuperNodes, for a script that `loopback.run` has started."""

import itertools
import json
import socket
from pathlib import Path

from . import loopback
from .deployment import Process, wait_until

_ports = itertools.count(9100)


class SuperLink:
    """Its logs go into the current folder. Its processes end with the namespace."""

    def __init__(self, name, poll_seconds=0.5):
        loopback.check_inside()
        self.name, self._port, self._nodes = name, next(_ports), []
        home = Path(f"{name}-flwr").absolute()
        home.mkdir()
        connection = f'[superlink.own]\naddress = "127.0.0.1:{self._port}"\ninsecure = true\n'
        (home / "config.toml").write_text(connection)
        self._env = {"FLWR_HOME": str(home), "FLWR_SUPEREXEC_TASK_POLL_INTERVAL": str(poll_seconds)}
        options = "--insecure", "--disable-runtime-dependency-installation", "--port", self._port
        self._link = Process(["flower-superlink", *options], f"{name}-superlink.log", self._env)

    def add_node(self, name, config):
        wait_until(self._listens, lambda: self._link.log)
        words = " ".join(f"{key}={json.dumps(value)}" for key, value in config.items())
        options = "--insecure", "--superlink", f"127.0.0.1:{self._port}", "--port", next(_ports)
        env = self._env | {"FLWR_HOME": str(Path(f"{name}-flwr").absolute())}
        self._nodes.append(
            Process(["flower-supernode", *options, "--node-config", words], f"{name}.log", env)
        )

    def run(self, app, *options):
        """Start `flwr run`, which ends when the run does."""
        return Process(["flwr", "run", app, "own", "--stream", *options], f"{self.name}-run.log", self._env)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
