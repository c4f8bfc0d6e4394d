"""A connection to Ray: the caller's own, the cluster that RAY_ADDRESS names, or a new one on loopback."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants
from ray._private.node import Node

from ...protocol.errors import InputError, UmbelError

_CONNECT_SECONDS = 10


@contextmanager
def ray_session() -> Iterator[None]:
    if ray.is_initialized():
        yield
        return
    address = os.environ.get("RAY_ADDRESS") or "local"
    try:
        _start() if address == "local" else _attach(address)
        yield
    finally:
        ray.shutdown()


def _start() -> None:
    """Left to itself Ray reaches out in three ways, whatever is said about usage statistics.

    Its API server asks the clouds' metadata services where it runs, so that server is not started. A node
    that seems to have a TPU asks Google's, so the node declares none. And a node takes as its address the
    interface that leads to a public name server, and listens there, unless it is barred from clusters.
    The `ray` extra pins the version that these names are from.
    """
    alone = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        patch.object(Node, "start_api_server"),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.dict(os.environ, alone, RAY_worker_niceness="0"),  # or a busy program starves the devices
    ):
        _init("local", resources={"TPU": 0}, num_gpus=0)


def _attach(address: str) -> None:
    try:
        if address != "auto":
            _knock(address)
        _init(address)
    except (OSError, RuntimeError, ValueError, ImportError) as error:
        raise UmbelError(f"The Ray cluster at RAY_ADDRESS={address} cannot be used: {error}") from error


def _init(address: str, **options: Any) -> None:
    def hide_tensorflow() -> None:
        """Or Flower would import it in every worker. A local function travels whole, with no import."""
        sys.modules.setdefault("tensorflow", None)  # pyright: ignore[reportArgumentType]

    # Ray Client cannot send a function.
    workers = None if "://" in address else {"worker_process_setup_hook": hide_tensorflow}
    with patch.dict(os.environ, RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO="0"):  # quiets a notice about GPUs
        ray.init(address, runtime_env=workers, logging_level=logging.ERROR, log_to_driver=False, **options)


def _knock(address: str) -> None:
    """Ray would keep trying a wrong address for many minutes."""
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        host, port = url.hostname, url.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(f"RAY_ADDRESS must be HOST:PORT, ray://HOST:PORT or auto, not {address!r}.")
    socket.create_connection((host, port), _CONNECT_SECONDS).close()
