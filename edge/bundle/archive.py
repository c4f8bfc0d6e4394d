"""Builds the bundle, which unpacks to one folder:

install.sh, README.txt, LICENSE
bundle.json        what it was built for
bin/umbel          the command
lib/python3.N/     Umbel's device parts and their libraries, each with its licences, once for each Python
  files.txt        which these are, for a bundle may be unpacked over an older one
"""

import gzip
import hashlib
import io
import json
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from ...protocol.errors import InputError, UmbelError, suggest
from ...protocol.files import write_atomically
from ..fetching import File
from .targets import GLIBC, TARGETS, Target
from .wheels import Wheel, download

MAX_BYTES = 50_000_000

_HERE = Path(__file__).parent
_SOURCE = _HERE.parents[1]
_DEVICE_PARTS = (
    "protocol/**/*.py",
    "client/**/*.py",
    "edge/*.py",
    *(f"edge/bundle/{name}.py" for name in ("__init__", "installer", "unit")),
    *(f"cli/{name}.py" for name in ("__init__", "main", "pi", "join", "predict")),
)
_NEEDS_FLOWER_OR_KERAS = {"client/app.py", "client/link/app.py", "client/supernode.py", "edge/to_keras.py"}
_PROGRAMS = {"install.sh": "install.sh", "bin/umbel": "launcher.py"}
# Fixed, so that the same inputs give the same bytes, and past, so that a Pi with no clock does not object.
_TIMESTAMP = 1_600_000_000


def build(target: str, out: str | Path) -> Target:
    """Write the bundle for `target`, such as "pi64", to `out`."""
    if target not in TARGETS:
        raise InputError(f"There is no target {target!r}. {suggest(target, TARGETS)}")
    chosen, out = TARGETS[target], Path(out)
    if out.is_dir() or not out.name.endswith((".tar.gz", ".tgz")):
        raise InputError(f"A bundle is a .tar.gz file, such as umbel-{target}.tar.gz, and {out} is not.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        content = _pack(f"umbel-{target}", _files(chosen, download(chosen, Path(folder))))
    if len(content) > MAX_BYTES:
        raise UmbelError(
            f"With the newest libraries the bundle would take {len(content):,} bytes, over its limit of "
            f"{MAX_BYTES:,}. Hold them to older releases in a file named by PIP_CONSTRAINT."
        )
    write_atomically(out, content)
    return chosen


def _files(target: Target, wheels: dict[str, list[Wheel]]) -> Iterator[File]:
    umbel = metadata.distribution("umbel")
    licence = next(file for file in umbel.files or () if file.name == "LICENSE").read_binary()
    yield "LICENSE", licence
    yield "README.txt", _readme(target, umbel.version, wheels[target.pythons[0]])
    yield "bundle.json", json.dumps(asdict(target) | {"glibc": GLIBC}, indent=1).encode()
    for name, source in _PROGRAMS.items():
        yield name, (_HERE / source).read_text("utf-8").encode()  # as text, to undo a checkout's CRLF
    for python in target.pythons:
        library = [*_device_parts(), _own_metadata(umbel.version)]
        library += (file for wheel in wheels[python] for file in wheel.files())
        library.append(("files.txt", "\n".join(name for name, _ in library).encode()))
        yield from ((f"lib/python{python}/{name}", content) for name, content in library)


def _device_parts() -> Iterator[File]:
    for path in sorted(path for pattern in _DEVICE_PARTS for path in _SOURCE.glob(pattern)):
        if (name := path.relative_to(_SOURCE).as_posix()) not in _NEEDS_FLOWER_OR_KERAS:
            yield f"umbel/{name}", path.read_bytes()


def _own_metadata(version: str) -> File:
    fields = f"Metadata-Version: 2.1\nName: umbel\nVersion: {version}\n"
    return f"umbel-{version}.dist-info/METADATA", fields.encode()


def _readme(target: Target, version: str, wheels: list[Wheel]) -> bytes:
    libraries = "\n".join(f"    {wheel.name} {wheel.version}" for wheel in wheels)
    text = (_HERE / "readme.txt").read_text("utf-8")
    return text.format(version=version, system=target.system, libraries=libraries).encode()


def _pack(top: str, files: Iterable[File]) -> bytes:
    """A file that came before is stored as a hard link, which is how two Pythons fit in one bundle."""
    packed, first_names = io.BytesIO(), {}
    with gzip.GzipFile("", "wb", 6, packed, mtime=0) as stream, tarfile.open(fileobj=stream, mode="w") as tar:
        for name, content in files:
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.mode, entry.mtime = 0o755 if name in _PROGRAMS else 0o644, _TIMESTAMP
            first = first_names.setdefault(hashlib.sha256(content).digest(), entry.name)
            if first == entry.name:
                entry.size = len(content)
            else:
                entry.type, entry.linkname = tarfile.LNKTYPE, first
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
