"""The one way both sides put a file on disk: whole, or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path


def write_atomically(
    path: str | Path, data: bytes | Iterable[bytes | bytearray | memoryview], private: bool = False
) -> None:
    """Replace `path`, so that a kill or a power cut leaves the old file or the new one."""
    path = Path(path)
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666)
        with open(descriptor, "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(descriptor)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
