"""A function that runs in a fork of this process, beside it.

Values pass through a file in memory, and a pipe only says whose turn it is. So neither process waits for the
other to take a large value, and its bytes are copied once on each side.
"""

import multiprocessing
import os
import pickle  # between this process and its own fork
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from ...protocol.errors import UmbelError

T = TypeVar("T")
R = TypeVar("R")

_MAX_PROCESSES = 16


def usable_processes() -> int:
    """One for each core, this process included. Forking is unsafe outside Linux."""
    return min(len(os.sched_getaffinity(0)), _MAX_PROCESSES) if sys.platform == "linux" else 1


def map_in_forks(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` on each item, on all cores. An `UmbelError` is raised for the first item that has one."""

    def attempt(item: T) -> R | UmbelError:
        try:
            return work(item)
        except UmbelError as error:
            return error

    results: list[R] = []
    with ExitStack() as stack:
        count = max(1, min(usable_processes(), len(items)))
        forks = [stack.enter_context(closing(Fork(attempt))) for _ in range(count - 1)]
        for start in range(0, len(items), count):  # one at a time each, so that few results exist twice
            own, *others = items[start : start + count]
            for fork, item in zip(forks, others, strict=False):
                fork.begin(item)
            for result in [attempt(own), *(fork.result() for fork in forks[: len(others)])]:
                if isinstance(result, UmbelError):
                    raise result
                results.append(result)
    return results


class _Failure(str):
    """The traceback of what `work` raised."""


class Fork:
    """Each `begin` is followed by a `result`. What `work` changes stays in the fork, for its next call."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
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

    def result(self) -> Any:
        try:
            answer = self._take(self._pipe)
        except (EOFError, ConnectionError) as error:
            raise UmbelError("A simulation process died, most likely for lack of memory.") from error
        if isinstance(answer, _Failure):
            raise RuntimeError(f"A simulated device failed.\n{answer}")
        return answer

    def close(self) -> None:
        self._pipe.close()
        self._process.kill()
        self._process.join()
        os.close(self._memory)

    def _serve(self, work: Callable[[Any], Any], pipe: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._pipe.close()
        with suppress(EOFError, ConnectionError):
            while True:
                argument = self._take(pipe)
                try:
                    self._put(work(argument), pipe)
                except Exception:
                    self._put(_Failure(traceback.format_exc()), pipe)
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
