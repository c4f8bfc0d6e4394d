"""The worker's calls to the `Phone`: plain values in, and plain values out."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...protocol.errors import ProtocolError, UmbelError
from ...protocol.wire import Buffer
from ..storage import MemoryStore
from .phone import Phone


class Calls:
    """`files` is the phone's home, as the browser has kept it."""

    def __init__(self, files: Mapping[str, Buffer]) -> None:
        self._store = MemoryStore({name: bytes(content) for name, content in files.items()})
        self._news: list[dict[str, Any]] = []

    def answer(self, method: str, arguments: Sequence[Any]) -> dict[str, Any]:
        """A `value` or an `error`, with `news` for the page and the `changes` that the browser must keep.

        The first call is "open", with the page's address. After a `garbled` message, reconnect.
        """
        files = self._store.files
        before = dict(files)
        try:
            if method == "open":
                self._phone, reply = Phone(arguments[0], self._store, self._news.append), {}
            else:
                reply = {"value": getattr(self._phone, method)(*arguments)}
        except UmbelError as error:
            reply = {"error": str(error), "garbled": isinstance(error, ProtocolError)}
        except MemoryError:
            reply = {"error": "This phone has too little memory for the job, or for so much data."}
        changes = {name: content for name, content in files.items() if content is not before.get(name)}
        news, self._news[:] = list(self._news), []
        return reply | {"news": news, "changes": changes}
