"""Simulated devices on the Ray actors of Flower's simulation engine.

The engine's own scheduler polls ten times a second, and carries a device's whole state to some free actor
and back with every message. Here each device stays in one actor and is called directly, so a fleet's
memory is spread over the cluster, and a step costs what it does in one process and a call.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import ray
from flwr.app import Message
from ray.exceptions import RayError, RayTaskError

from ...client.device import Device
from ...client.storage import NoStore
from ...protocol.errors import UmbelError
from ..flower import name_message, simulation_actors
from . import ray_worker
from .grid import FIRST_NODE, Intercept, LocalGrid
from .ray_session import ray_session


@contextmanager
def ray_grid(devices: list[Device], intercept: Intercept | None = None) -> Iterator["RayGrid"]:
    with ray_session():
        if not ray.cluster_resources().get("CPU", 0) >= 1:
            raise UmbelError("The Ray cluster has no CPU to run devices on.")
        actors = simulation_actors(len(devices))
        try:
            yield RayGrid(devices, actors, intercept)
        finally:
            for actor in actors:
                ray.kill(actor)


class RayGrid(LocalGrid):
    """What a device stores or reports comes back to its `store` and `report` here.

    `intercept` runs here too, and may hold a message back but not look at the reply.
    """

    def __init__(self, devices: list[Device], actors: list[Any], intercept: Intercept | None) -> None:
        super().__init__(ray_worker.app, len(devices), intercept=intercept)
        self._devices, self._actors = devices, actors
        self._settled: set[int] = set()

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        calls = []
        for message in messages:
            name_message(message, next(self._ids))
            calls.append(self._intercept(message, self._call) if self._intercept else self._call(message))
        return [call if isinstance(call, Message) else self._collect(call) for call in calls if call]

    def _call(self, message: Message) -> Any:
        node = message.metadata.dst_node_id
        index, load = node - FIRST_NODE, ray_worker.load
        if index not in self._settled:
            self._settled.add(index)
            load = _with_device(index, self._devices[index])
        actor = self._actors[index % len(self._actors)]
        return actor.run.remote(load, message, str(index), self._contexts[node])

    def _collect(self, call: Any) -> Message:
        try:
            index, reply, context = ray.get(call)
        except RayTaskError as error:
            if "No module named" in str(error):
                lacking = str(error).partition("No module named")[2].split()[0]
                raise UmbelError(
                    f"A Ray node lacks {lacking}. Install Umbel with its ray extra on every node."
                ) from error
            raise RuntimeError(f"A simulated device failed.\n{error}") from error
        except RayError as error:
            raise UmbelError("A Ray worker died, most likely for lack of memory or with its node.") from error
        ray_worker.replay(context, self._devices[int(index)])
        return reply


def _with_device(index: int, device: Device) -> Callable[[], Any]:
    keeps_files = not isinstance(device.store, NoStore)
    return partial(ray_worker.settle, index, device.profile, device.source, keeps_files)
