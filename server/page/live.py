"""The operator's page on the link's port.

/operator         the page, which holds nothing about the run
/operator/state   a snapshot, for `Authorization: Bearer TOKEN`
"""

import hmac
import json
import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ..link.grid import LinkGrid
from ..link.pages import Page
from ..run_folder import RunFolder
from .document import document, policy

PATH = "/operator"

_POLL_SECONDS = 1.0  # as in assets/page.js
_WATCHING_SECONDS = 10.0  # a page that asked this lately is taken to be open
_PRIVATE = {"Cache-Control": "no-store"}


class OperatorPage:
    """A `Route` for the link."""

    def __init__(self, token: str, folder: RunFolder) -> None:
        self._authorization, self._folder = f"Bearer {token}".encode(), folder
        self._html = document(None)
        self._grid: LinkGrid | None = None
        self._last_asked, self._end_was_shown = -math.inf, threading.Event()

    def __call__(self, path: str, headers: Mapping[str, str]) -> Page | None:
        path = path.partition("?")[0].removesuffix("/")
        if path == PATH:
            guard = {"Content-Security-Policy": f"{policy(live=True)}; frame-ancestors 'none'"}
            return 200, {"Content-Type": "text/html; charset=utf-8", **guard, **_PRIVATE}, self._html
        if path != f"{PATH}/state":
            return None
        offered = headers.get("authorization", "").encode(errors="replace")
        if not hmac.compare_digest(offered, self._authorization):
            return 401, {"WWW-Authenticate": "Bearer", **_PRIVATE}, b"This needs the operator's token.\n"
        return 200, {"Content-Type": "application/json", **_PRIVATE}, self._state()

    @contextmanager
    def showing(self, grid: LinkGrid) -> Iterator[None]:
        """Around the run, while `grid` listens. At the end an open page gets time to learn how it went."""
        self._grid = grid
        try:
            yield
        except BaseException as error:
            self._folder.abandon(error)
            raise
        finally:
            patience = self._last_asked + _WATCHING_SECONDS - time.monotonic()
            if patience > 0 and self._end_was_shown.wait(patience):
                time.sleep(1.5 * _POLL_SECONDS)  # for that answer to leave, and for other open pages

    def _state(self) -> bytes:
        snapshot, self._last_asked = self._folder.snapshot(), time.monotonic()
        if snapshot["status"] != "running":
            self._end_was_shown.set()
        elif self._grid:  # the link knows at once, and a strategy only between rounds
            snapshot["connected"] = sorted(self._grid.names().values())
            snapshot["away"] = sorted(self._grid.names(connected=False).values())
        return json.dumps(snapshot, separators=(",", ":")).encode()
