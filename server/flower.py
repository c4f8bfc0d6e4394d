"""Flower's private names, all in one place, and the part of a `Grid` that each of ours shares."""

import secrets
from typing import Any

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.serverapp import Grid
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

from ..protocol.lazy import hidden

SERVER_NODE = SUPERLINK_NODE_ID
NODE_UNAVAILABLE = ErrorCode.NODE_UNAVAILABLE


def name_message(message: Message, message_id: str) -> None:
    """Give an outgoing message the id that its reply will refer to."""
    message.metadata.__dict__["_message_id"] = message_id


def simulation_actors(most: int) -> list[Any]:
    """The simulation engine's Ray actors, one for each CPU of the cluster that is connected.

    `actor.run.remote(load_app, message, label, context)` gives the label, the reply and the new context.
    """
    with hidden("tensorflow"):  # the engine imports it if it can, which takes seconds and 500 MB
        from flwr.server.superlink.fleet.vce.backend.raybackend import RayBackend
    backend = RayBackend({"client_resources": {"num_cpus": 1, "num_gpus": 0.0}})
    backend.build(ClientApp)
    assert backend.pool
    return backend.pool.pool[:most]  # Ray ends the others, to which nothing refers


class StandaloneGrid(Grid):
    """A `Grid` that needs no SuperLink. Making one lets this process build Flower messages."""

    def __init__(self) -> None:
        self.set_run(Run.create_empty(secrets.randbits(62) + 1))

    def set_run(self, run: Run) -> None:
        self._run = run
        TaskIdentity.run_id, TaskIdentity.task_id, TaskIdentity.node_id = run.run_id, 1, SERVER_NODE

    @property
    def run(self) -> Run:
        return self._run

    def context(self, node_id: int = SERVER_NODE) -> Context:
        """An empty context for an app that runs on this grid."""
        return Context(self._run.run_id, node_id, {}, RecordDict(), {})

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)
