"""The link, with real processes and TLS on loopback.

Round trips are medians of `send_and_receive` on Flower messages, which devices echo. Memory is the resident
size of `umbel serve` and of nine `umbel join` that train the digits model and cannot import flwr or
TensorFlow. The 1,000 devices train it too, each with its own connection, key and home, in four
processes on the server's machine.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.support.deployment import Deployment, wait_until
from tests.support.saboteur import sabotaged

from . import crowd
from .rows import Row, table
from .tables import write_job

DIGITS = Path(__file__).parents[1] / "server/simulation/digits.tflite"
_THIS = (sys.executable, "-m", "benchmarks.link")


def run() -> list[Row]:
    memory = memory_over_rounds()
    fleet = large_fleet()
    return [
        Row("A round trip with two devices", round_trip_seconds() * 1e3, "ms"),
        *(
            Row(f"{size} MB to a device and back", echo_megabytes_a_second(size), "MB/s", higher=True)
            for size in (1, 50)
        ),
        Row("A joined device's peak memory, digits model", memory["device_peak"], "MB", limit=80),
        Row("The server's growth from round 100 to 500", memory["server_growth"], "MB", limit=2),
        Row("A device's growth from round 100 to 500", memory["device_growth"], "MB", limit=2),
        Row("Devices in each of 10 rounds, of 1,000", fleet["fewest"], "devices", limit=1000, higher=True),
        Row("A round of those 1,000 devices, on the same machine", fleet["round_seconds"], "s"),
        Row("The server's peak memory with them", fleet["server_peak"], "MB"),
    ]


def round_trip_seconds(devices: int = 2, size: int = 64, trips: int = 2000) -> float:
    """The median time to build Flower messages of `size` bytes, and have every device's echo."""
    from flwr.app import ConfigRecord, Message, RecordDict

    from umbel.server.link import LinkGrid

    payload, times = os.urandom(size), []
    with _deployment() as deployment, LinkGrid(deployment.server_home) as grid:
        for index in range(devices):
            deployment.start("echo", deployment.invite, f"echo-{index}", umbel=_THIS)
        wait_until(lambda: len(list(grid.get_node_ids())) == devices, deployment.logs)
        nodes = list(grid.get_node_ids())
        for _ in range(trips):
            start = time.perf_counter()
            out = [Message(RecordDict({"r": ConfigRecord({"data": payload})}), n, "train") for n in nodes]
            replies = list(grid.send_and_receive(out, timeout=60))
            times.append(time.perf_counter() - start)
            assert [reply.content["r"]["data"] for reply in replies] == [payload] * devices
    return statistics.median(times)


def echo_megabytes_a_second(megabytes: int) -> float:
    return 2 * megabytes / round_trip_seconds(1, megabytes * 10**6, max(7, 200 // megabytes))


def memory_over_rounds(first: int = 100, last: int = 500) -> dict[str, float]:
    """Resident megabytes of `umbel serve` and of nine `umbel join` in a cluster job."""
    with _deployment() as deployment:
        server = deployment.serve(_job(deployment, devices=9, rounds=10 * last))
        slim = sabotaged("without flwr", "without tensorflow")
        devices = [deployment.join(f"device-{n}", _rows(deployment, n), umbel=slim) for n in range(9)]
        sizes = []
        for rounds in first, last:
            deployment.wait_for_history(rounds)
            sizes.append([process.megabytes() for process in [server, *devices]])
        growth = np.subtract(sizes[1], sizes[0])
        return {
            "device_peak": max(device.megabytes("VmHWM") for device in devices),
            "server_growth": growth[0],
            "device_growth": growth[1:].max(),
        }


def large_fleet(devices: int = 1000, rounds: int = 10) -> dict[str, float]:
    """A cluster job for whole devices, each with its own connection, key and home, many to a process."""
    with _deployment() as deployment:
        server = deployment.serve(_job(deployment, devices=devices, rounds=rounds, round_timeout=300))
        crowd.join(deployment, _rows(deployment, 0), list(map(str, range(devices))))
        peak = 0.0
        while len(deployment.history) < rounds:  # read as it goes, since it is gone once the server exits
            peak = server.megabytes("VmHWM")
            deployment.wait_for_history(len(deployment.history) + 1)
        deployment.finish()
        history = deployment.history
        return {
            "fewest": min(entry["contributors"] for entry in history),
            "round_seconds": history[-1]["seconds"] / rounds,
            "server_peak": peak,
        }


@contextmanager
def _deployment() -> Iterator[Deployment]:
    with tempfile.TemporaryDirectory() as folder, Deployment(folder) as deployment:
        yield deployment


def _job(deployment: Deployment, **settings: int) -> Path:
    return write_job(deployment.folder, {"model": DIGITS, **settings})


def _rows(deployment: Deployment, seed: int) -> Path:
    rng, path = np.random.default_rng(seed), deployment.folder / f"rows-{seed}.npz"
    np.savez(path, x=rng.integers(17, size=(150, 64)).astype(np.float32), y=rng.integers(10, size=150))
    return path


def _echo(invite: str, name: str) -> None:
    """A device's end of the link with no strategy behind it."""
    from umbel.client.join import read_invite
    from umbel.client.link import Session
    from umbel.client.link.line import Line

    Line(Session(read_invite(invite), name, os.urandom(32), lambda letter, _: letter)).run()


if __name__ == "__main__":
    if sys.argv[1:]:
        _echo(*sys.argv[1:])
    else:
        print(table(run()))
