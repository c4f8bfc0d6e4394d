"""Real `umbel` processes on loopback.

with Deployment(tmp_path) as deployment:
    deployment.serve(job)
    deployment.join("bank", bank_csv)
    deployment.finish()
    deployment.result["metrics"]
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

PATIENCE = 180  # seconds; only a failing test waits so long

_parse = cache(json.loads)  # a long history is read again and again


def reserve_port():
    """A bound socket that does not listen: a server can take its port, and nothing else is given it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def wait_until(condition, explain=lambda: "", patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {patience} s in vain.\n{explain()}"
        time.sleep(0.02)
    return value


def megabytes(pid, measure):
    """Resident memory: VmRSS now, or VmHWM at its peak. getrusage's peak is inherited from the parent."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{measure}:")[1].split()[0]) * 1024 / 1e6


class Process:
    """One command, with all its output in a log."""

    def __init__(self, command, log_path, env=None):
        self.log_path = Path(log_path)
        with self.log_path.open("wb") as log:
            self.popen = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=os.environ | (env or {}),
            )
        self.pid = self.popen.pid

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def running(self):
        return self.popen.poll() is None

    def wait(self, patience=PATIENCE):
        """Its exit status."""
        wait_until(lambda: not self.running, lambda: self.log, patience)
        return self.popen.returncode

    def wait_for(self, text):
        wait_until(lambda: text in self.log or not self.running, lambda: self.log)
        assert text in self.log, self.log

    def megabytes(self, measure="VmRSS"):
        return megabytes(self.pid, measure)

    def signal(self, number):
        self.popen.send_signal(number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.popen.wait()


class Deployment:
    """A federation in `folder`. Every process that it starts is ended with the block.

    `umbel` is the command, for running a process under another Python or a wrapper.
    """

    UMBEL = (sys.executable, "-m", "umbel.cli")

    def __init__(self, folder, *init_options, address=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._port_holder = reserve_port()
        self.port = self._port_holder.getsockname()[1]
        self.federation, self.out = self.folder / "federation", self.folder / "run"
        self.server_home, self.invite = self.federation / "server", self.federation / "invite.txt"
        self.server, self.devices, self.processes = None, {}, []
        self.run("init", self.federation, "--address", address or f"127.0.0.1:{self.port}", *init_options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
        self._port_holder.close()

    def start(self, label, *arguments, umbel=UMBEL, env=None):
        log = self.folder / f"{len(self.processes):03}-{label}.log"
        self.processes.append(Process([*umbel, *arguments], log, env))
        return self.processes[-1]

    def run(self, *arguments):
        """Run a command that must succeed. Returns its output."""
        process = self.start(arguments[0], *arguments)
        assert process.wait() == 0, process.log
        return process.log

    def serve(self, job, *options, out=None, **how):
        self.out = Path(out or self.out)
        arguments = "serve", job, "--home", self.server_home, "--out", self.out, *options
        self.server = self.start("server", *arguments, **how)
        return self.server

    def join(self, name, data, *options, invite=None, home=None, **how):
        identity = "--name", name, "--home", home or self.home(name)
        arguments = "join", invite or self.invite, *(["--data", data] if data else []), *identity, *options
        self.devices[name] = self.start(name, *arguments, **how)
        return self.devices[name]

    def home(self, name):
        return self.folder / "homes" / name

    def finish(self, patience=PATIENCE):
        """Wait for the server and the latest process of each of `devices` to end well."""
        processes = [self.server, *self.devices.values()]

        def over():
            statuses = [process.popen.poll() for process in processes]
            assert not any(statuses), f"Exit statuses {statuses}\n{self.logs()}"
            return None not in statuses

        wait_until(over, self.logs, patience)
        return self.result

    def wait_for_history(self, lines):
        """Wait until so many rounds or epochs are on record."""
        wait_until(lambda: len(self.history) >= lines or not self.server.running, self.logs)
        assert len(self.history) >= lines, self.logs()

    @property
    def history(self):
        path = self.out / "history.jsonl"
        return [_parse(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    @property
    def result(self):
        return json.loads((self.out / "result.json").read_text())

    def logs(self):
        return "\n".join(f"--- {each.log_path.name}\n{each.log[-2000:]}" for each in self.processes)
