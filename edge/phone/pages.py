"""What a phone loads, all of it from the server's own port. Nothing here depends on the job.

/                       the page
/phone/NAME             its scripts and style, and umbel.zip: the client's Python
/phone/runtime.json     where the runtime is, and its files' sizes
/phone/VERSION/PATH     the runtime, which a browser may keep for good
"""

import gzip
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..fetching import File
from .cache import runtime_folder, zipped

Page = tuple[int, Mapping[str, str], bytes]

NO_RUNTIME = "Phones can join once `umbel phone` has been run on the server."

_HERE = Path(__file__).parent
_SOURCE = _HERE.parents[1]
_CLIENT = (
    "protocol/**/*.py",
    "client/*.py",
    *(f"client/{part}/*.py" for part in ("cluster", "data", "link", "phone")),
    "edge/*.py",
)
_SEAMS = {"protocol/primitives.py", "edge/runtime.py"}
_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".mjs": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
    ".wasm": "application/wasm",
    ".zip": "application/zip",
}
# On every file, since a worker takes its policy from its own script.
_POLICY = (
    "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; connect-src 'self'; style-src 'self'; "
    "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_TEXT = {"Content-Type": "text/plain; charset=utf-8", "Cache-Control": "no-store"}


@dataclass(frozen=True)
class _Served:
    gzipped: bytes
    headers: dict[str, str]

    @classmethod
    def of(cls, name: str, gzipped: bytes, caching: str = "no-cache") -> "_Served":
        headers = {
            "Content-Type": _TYPES[PurePosixPath(name).suffix],
            "Content-Encoding": "gzip",
            "Content-Security-Policy": _POLICY,
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cache-Control": caching,
            "ETag": f'"{hashlib.sha256(gzipped).hexdigest()[:32]}"',
            "Vary": "Accept-Encoding",
        }
        return cls(gzipped, headers)


class PhonePages:
    """A route for the link. The runtime is read on first use, so it may be fetched during a run."""

    def __init__(self) -> None:
        self._files: dict[str, _Served] = {}
        for path in (_HERE / "web").glob("[!.]*.*"):
            self._add(path.name, path.read_bytes())
        self._add("umbel.zip", zipped(_client()))
        self._files["/"] = self._files.pop("/phone/index.html")

    def __call__(self, path: str, headers: Mapping[str, str]) -> Page | None:
        path = path.partition("?")[0]
        if path.startswith("/phone/") and path not in self._files and not self._load_runtime():
            return 503, _TEXT, NO_RUNTIME.encode()
        if (served := self._files.get(path)) is None:
            return None
        if headers.get("if-none-match") == served.headers["ETag"]:
            return 304, served.headers, b""
        if "gzip" in headers.get("accept-encoding", ""):
            return 200, served.headers, served.gzipped
        if path != "/":  # unpacking megabytes for whoever asks would hold up the training
            return 406, _TEXT, b"This file is served only with gzip.\n"
        plain = {name: value for name, value in served.headers.items() if name != "Content-Encoding"}
        return 200, plain, gzip.decompress(served.gzipped)

    def _add(self, name: str, content: bytes) -> None:
        self._files[f"/phone/{name}"] = _Served.of(name, gzip.compress(content, 6, mtime=0))

    def _load_runtime(self) -> bool:
        if "/phone/runtime.json" in self._files:
            return True
        if not (folder := runtime_folder()).exists():
            return False
        base, sizes = f"/phone/{folder.name}/", {}
        for path in folder.rglob("*.gz"):
            name, gzipped = path.relative_to(folder).as_posix().removesuffix(".gz"), path.read_bytes()
            self._files[base + name] = _Served.of(name, gzipped, "public, max-age=31536000, immutable")
            sizes[name] = int.from_bytes(gzipped[-4:], "little")  # gzip ends with the original size
        self._add("runtime.json", json.dumps({"base": base, "sizes": sizes}).encode())
        return True


def _client() -> Iterator[File]:
    """The device's code as it is installed here, but for the two seams."""
    for path in sorted(path for pattern in _CLIENT for path in _SOURCE.glob(pattern)):
        name = path.relative_to(_SOURCE).as_posix()
        yield f"umbel/{name}", (_HERE / "seams" / path.name if name in _SEAMS else path).read_bytes()
