"""Two SPU parties, each a process, joined over loopback without TLS."""

import multiprocessing
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from spu import libspu


def run_pair(work: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
    """`work(link, *arguments[rank])` for both ranks."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = first.getsockname()[1], second.getsockname()[1]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        running = [pool.submit(_linked, work, rank, ports, arguments[rank]) for rank in (0, 1)]
        return [one.result() for one in running]


def _linked(work: Callable[..., Any], rank: int, ports: Sequence[int], arguments: tuple[Any, ...]) -> Any:
    quiet = libspu.logging.LogOptions()
    quiet.enable_console_logger, quiet.system_log_path = False, f"spu-{rank}.log"
    libspu.logging.setup_logging(quiet)
    parties = libspu.link.Desc()
    parties.recv_timeout_ms = 600_000
    for port in ports:
        parties.add_party(str(port), f"127.0.0.1:{port}")
    link = libspu.link.create_brpc(parties, rank)
    outcome = work(link, *arguments)
    link.stop_link()
    return outcome
