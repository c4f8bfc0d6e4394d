"""The runtime as it is served: cut to what the page loads, its Python compiled, and each file gzipped.

PACKAGE/FILE.gz     from the npm packages
libraries.zip.gz    from the wheels
"""

import gzip
import hashlib
import io
import os
import posixpath
import re
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from ..fetching import File, run, wheel_files
from . import packages
from .pins import NPM, WHEELS, Pin

_LAYOUT = 2  # raise it with any change to what is written, for browsers keep these files for good
_IMPORT = re.compile(rb"""^((?:import|export) [^;]*? from ')([^']+)(?=';)""", re.MULTILINE)
_UNUSED = ("numpy/testing/*",)


def runtime_folder() -> Path:
    """It exists only once it is complete. Its name changes with the pins."""
    name = hashlib.sha256(repr((_LAYOUT, NPM, WHEELS)).encode()).hexdigest()[:16]
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "umbel/phone" / name


def fetch() -> Path:
    """The runtime's folder, filled unless it is there."""
    folder = runtime_folder()
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch:
        packages.download(Path(scratch))
        found, draft = packages.checked(Path(scratch)), Path(scratch) / "runtime"
        libraries = zipped(file for pin in WHEELS for file in wheel_files(found[pin], _UNUSED))
        for name, content in [*_npm_files(found), ("libraries.zip", libraries)]:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        _precompile(draft)
        for path in list(draft.rglob("*.*")):
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 7, mtime=0))
            path.unlink()
        if not folder.exists():  # or another process has been quicker
            draft.rename(folder)
    return folder


def zipped(files: Iterable[File]) -> bytes:
    """Uncompressed, since a browser undoes gzip much faster than Python in WebAssembly would."""
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files:
            archive.writestr(ZipInfo(name), content)
    return buffer.getvalue()


def _precompile(draft: Path) -> None:
    archives = draft / "pyodide/python_stdlib.zip", draft / "libraries.zip"
    run(
        ["node", Path(__file__).with_name("precompile.js"), draft / "pyodide", *archives],
        "Node.js could not prepare the phone page's runtime. That takes version 18 or later.",
        draft,
    )


def _npm_files(found: Mapping[Pin, Path]) -> Iterator[File]:
    contents = {name: content for pin in NPM for name, content in _tarball_files(pin, found[pin])}
    wanted = [f"{pin.name}/{name}" for pin in NPM for name in pin.files]
    for name in wanted:
        content = contents[name]
        if name.startswith("@noble/"):
            content, imported = _with_relative_imports(name, content)
            wanted += sorted(imported.difference(wanted))
        elif name.startswith("@litertjs/") and name.endswith(".js"):
            content += b"\nexport default ModuleFactory;\n"  # a module worker cannot load a plain script
        yield name, content


def _with_relative_imports(name: str, module: bytes) -> tuple[bytes, set[str]]:
    """A worker has no import map to find a package by. Also gives the files that `module` imports."""
    here, imported = posixpath.dirname(name), set[str]()

    def relative(match: re.Match[bytes]) -> bytes:
        target = match[2].decode()
        imported.add(target := posixpath.normpath(f"{here}/{target}") if target[0] == "." else target)
        return match[1] + f"./{posixpath.relpath(target, here)}".encode()

    return _IMPORT.sub(relative, module), imported


def _tarball_files(pin: Pin, path: Path) -> Iterator[File]:
    with tarfile.open(path) as tarball:
        for member in tarball:
            if file := tarball.extractfile(member):
                yield f"{pin.name}/{member.name.partition('/')[2]}", file.read()
