"""A function that runs in a fork of this process, beside it.

Values pass through a file in memory, and a pipe only says whose turn it is. So neither process waits for the
other to take a large value, and its bytes are copied once on each side.
"""

import multiprocessing
import os
import pickle  # between this process and its own fork
import signal
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from ...protocol.errors import UmbelError


class Fork:
    """Each `begin` is followed by a `result`. What `work` changes stays in the fork, for its next call."""

    def __init__(self, work: Callable[[Any], list[Any]]) -> None:
        context = multiprocessing.get_context("fork")
        self._memory = os.memfd_create("umbel")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=self._serve, args=(work, theirs), daemon=True)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # BLAS's idle threads
            self._process.start()
        theirs.close()

    def begin(self, argument: Any) -> None:
        with suppress(ConnectionError):  # `result` reports it
            self._put(argument, self._pipe)

    def result(self) -> list[Any]:
        try:
            answer = self._take(self._pipe)
        except (EOFError, ConnectionError) as error:
            raise UmbelError("A simulation process died, most likely for lack of memory.") from error
        if isinstance(answer, str):
            raise RuntimeError(f"A simulated device failed.\n{answer}")
        return answer

    def close(self) -> None:
        self._pipe.close()
        self._process.kill()
        self._process.join()
        os.close(self._memory)

    def _serve(self, work: Callable[[Any], list[Any]], pipe: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._pipe.close()
        with suppress(EOFError, ConnectionError):
            while argument := self._take(pipe):
                try:
                    self._put(work(argument), pipe)
                except Exception:
                    self._put(traceback.format_exc(), pipe)
        os._exit(0)

    def _put(self, value: Any, pipe: Connection) -> None:
        os.lseek(self._memory, 0, os.SEEK_SET)
        with open(self._memory, "wb", closefd=False) as file:
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
        pipe.send_bytes(b"")

    def _take(self, pipe: Connection) -> Any:
        pipe.recv_bytes()
        os.lseek(self._memory, 0, os.SEEK_SET)
        with open(self._memory, "rb", closefd=False) as file:
            return pickle.load(file)
