"""A Flower `Grid` whose nodes are function calls, spread over this process and forks of it."""

import itertools
from collections.abc import Callable, Iterable
from typing import Self

from flwr.app import Error, Message
from flwr.clientapp import ClientApp

from ...client.app import client_app
from ...client.device import Device
from ..flower import NODE_UNAVAILABLE, StandaloneGrid, name_message
from .fork import Fork

FIRST_NODE = 100

Intercept = Callable[[Message, Callable[[Message], Message]], Message | None]


def unavailable(message: Message) -> Message:
    return Message(Error(NODE_UNAVAILABLE, "The node is unavailable."), reply_to=message)


class LocalGrid(StandaloneGrid):
    """Runs `app` for `nodes` nodes, whose `node_config["partition-id"]` counts from 0.

    `intercept(message, deliver)` stands between the grid and each node, in the node's process. It can
    record traffic, or return an error or None in place of `deliver(message)` to play a fault.
    """

    def __init__(
        self, app: ClientApp, nodes: int, processes: int = 1, intercept: Intercept | None = None
    ) -> None:
        super().__init__()
        self._app, self._intercept = app, intercept
        self._contexts = {FIRST_NODE + index: self.context(FIRST_NODE + index) for index in range(nodes)}
        for node, context in self._contexts.items():
            context.node_config["partition-id"] = node - FIRST_NODE
        self._ids = map(str, itertools.count())
        self._replies: dict[str, Message] = {}
        self._forks = [Fork(self._deliver) for _ in range(min(processes, nodes) - 1)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for fork in self._forks:
            fork.close()

    def get_node_ids(self) -> Iterable[int]:
        return list(self._contexts)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        messages = list(messages)
        self._replies |= {
            reply.metadata.reply_to_message_id: reply for reply in self.send_and_receive(messages)
        }
        return [message.metadata.message_id for message in messages]

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        return [self._replies.pop(id_) for id_ in message_ids if id_ in self._replies]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        shares: list[list[Message]] = [[] for _ in range(len(self._forks) + 1)]
        for message in messages:
            name_message(message, next(self._ids))
            shares[message.metadata.dst_node_id % len(shares)].append(message)
        busy = {fork: share for fork, share in zip(self._forks, shares[1:], strict=True) if share}
        for fork, share in busy.items():
            fork.begin(share)
        return self._deliver(shares[0]) + [reply for fork in busy for reply in fork.result()]

    def _deliver(self, messages: list[Message]) -> list[Message]:
        def deliver(message: Message) -> Message:
            return self._app(message, self._contexts[message.metadata.dst_node_id])

        replies = (self._intercept(one, deliver) if self._intercept else deliver(one) for one in messages)
        return [reply for reply in replies if reply]


def local_grid(devices: list[Device], processes: int = 1, intercept: Intercept | None = None) -> LocalGrid:
    app = client_app(lambda context: devices[int(context.node_config["partition-id"])])
    return LocalGrid(app, len(devices), processes, intercept)
