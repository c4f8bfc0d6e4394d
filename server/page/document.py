"""The page as one HTML file. Given a snapshot it is a report; given none it asks the server for them."""

import base64
import hashlib
import json
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

_STYLES = ("vendor/uPlot.min.css", "assets/page.css")
_SCRIPTS = (  # joined in this order into one script, so each may use the names of those before it
    "vendor/uPlot.iife.min.js",
    "assets/text.js",
    "assets/summary.js",
    "assets/charts.js",
    "assets/clusters.js",
    "assets/panels.js",
    "assets/page.js",
)


def document(snapshot: dict[str, Any] | None) -> bytes:
    # Without a "<", nothing that a device has said can end the element that holds it.
    data = json.dumps(snapshot, separators=(",", ":")).replace("<", "\\u003c")
    page = Template(_read("assets/page.html"))
    content = {"style": _read(*_STYLES), "script": _read(*_SCRIPTS), "snapshot": data}
    licence = _read("vendor/uPlot.LICENSE.txt")
    return page.substitute(content, licence=licence, policy=policy(live=snapshot is None)).encode()


def policy(live: bool) -> str:
    """The Content-Security-Policy: only our own script and style, and no text ever parsed as markup."""
    return (
        f"default-src 'none'; script-src {_hash(*_SCRIPTS)}; style-src {_hash(*_STYLES)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        + ("; connect-src 'self'" if live else "")
    )


@cache
def _read(*names: str) -> str:
    return "\n".join((Path(__file__).parent / name).read_text("utf-8") for name in names)


def _hash(*names: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(_read(*names).encode()).digest()).decode()}'"
