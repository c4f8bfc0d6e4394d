"""LiteRT and TensorFlow log from C++, with no setting that stops them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

_lock = RLock()


@contextmanager
def quiet() -> Iterator[None]:
    """Discard what the process writes to standard error meanwhile."""
    with _lock, open(os.devnull, "wb") as nowhere:
        original = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
