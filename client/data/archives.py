"""The arrays x and y of an .npz file. Nothing is unpickled, and sizes are checked before unpacking."""

import zipfile
import zlib
from dataclasses import dataclass
from math import prod
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from ...protocol.errors import InputError

MAX_ARRAY_BYTES = 8 << 30
MAX_EXPANSION = 500
"""Past `_ANY_EXPANSION_BYTES`. Deflate packs an array of zeros about 1,000 to 1."""

_ANY_EXPANSION_BYTES = 256 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, TokenError, SyntaxError, ValueError, EOFError, RuntimeError)


@dataclass(frozen=True, eq=False)
class Archive:
    name: str
    x: np.ndarray
    y: np.ndarray | None


def is_archive(path: Path) -> bool:
    return path.suffix.lower() in (".npz", ".npy") and not path.is_dir()


def read_archive(path: Path, labelled: bool) -> Archive:
    try:
        with zipfile.ZipFile(path) as archive:
            x = _array(path, archive, "x")
            y = _array(path, archive, "y") if labelled else None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except MemoryError:
        raise InputError(f"{path} does not fit in this device's memory. Use fewer examples.") from None
    except _DAMAGE:
        raise InputError(
            f"{path} is damaged or is not an .npz file. Write it with numpy.savez(file, x=x, y=y)."
        ) from None
    if y is not None and len(y) != len(x):
        raise InputError(f"{path} has {len(x)} examples in x and {len(y)} labels in y.")
    return Archive(str(path), x, y)


def _array(path: Path, archive: zipfile.ZipFile, name: str) -> np.ndarray:
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    member = members.get(name) or members.get(name.upper())
    if member is None:
        raise InputError(
            f"{path} has no array {name!r}, only {', '.join(map(repr, list(members)[:10])) or 'nothing'}. "
            "Write it with numpy.savez(file, x=x, y=y)."
        )
    if member.file_size > MAX_ARRAY_BYTES:
        raise InputError(f"{path}: {name} unpacks to more than {MAX_ARRAY_BYTES >> 30} GiB, the limit.")
    if member.file_size > max(_ANY_EXPANSION_BYTES, MAX_EXPANSION * path.stat().st_size):
        raise InputError(
            f"{path}: {name} unpacks to over {MAX_EXPANSION} times the file's size, the limit. "
            "If that is right, write it with numpy.savez, which does not compress."
        )
    with archive.open(member) as file:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise InputError(
                f"{path}: {name} holds Python objects, which are never loaded. "
                f"Save {name}.astype(float) or {name}.astype(str), with rows of one length."
            )
        if not shape:
            raise InputError(f"{path}: {name} is a single value, and needs one entry for each example.")
        if prod(shape) * dtype.itemsize > member.file_size:
            raise ValueError("The header claims more than the archive holds.")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
