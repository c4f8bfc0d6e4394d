"""Fetching and serving the runtime. Nothing is downloaded: the package clients are stand-ins."""

import gzip
import io
import json
import re
from pathlib import Path
from zipfile import ZipFile

import pytest

from umbel.cli.main import main
from umbel.edge.phone import PhonePages, packages, runtime_folder

ROOT = Path(__file__).parents[2]
GZIP = {"accept-encoding": "gzip, br"}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_a_package_with_another_hash_is_refused_and_nothing_is_kept(monkeypatch, capsys):
    monkeypatch.setattr(
        packages, "download", lambda folder: (folder / "pyodide-314.0.8.tgz").write_bytes(b"?")
    )
    assert main(["phone"]) == 1
    assert re.search("pyodide 314.0.8.* does not have the pinned hash", capsys.readouterr().err)
    assert not list(runtime_folder().parent.iterdir())


def test_a_missing_or_failing_npm_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["phone"]) == 2 and "apt-get install npm" in capsys.readouterr().err
    (tmp_path / "npm").write_text("#!/bin/sh\necho no route >&2; exit 1")
    (tmp_path / "npm").chmod(0o755)
    assert main(["phone"]) == 1 and re.search("npm could not.*\nno route", capsys.readouterr().err)
    runtime_folder().mkdir()
    assert main(["phone"]) == 0


def test_a_runtime_fetched_during_a_run_is_served_compressed_and_for_good():
    pages = PhonePages()
    assert pages("/phone/runtime.json", GZIP)[0] == 503
    runtime_folder().mkdir(parents=True)
    (runtime_folder() / "a.wasm.gz").write_bytes(gzip.compress(bytes(5000)))
    runtime = json.loads(gzip.decompress(pages("/phone/runtime.json", GZIP)[2]))
    assert runtime["sizes"] == {"a.wasm": 5000}
    status, headers, body = pages(path := runtime["base"] + "a.wasm", GZIP)
    assert (status, headers["Content-Type"], gzip.decompress(body)) == (200, "application/wasm", bytes(5000))
    assert "immutable" in headers["Cache-Control"]
    assert pages(path, GZIP | {"if-none-match": headers["ETag"]})[::2] == (304, b"")
    assert pages(path, {})[0] == 406
    for other in "/phone/../pins.py", runtime["base"] + "../a.wasm", "/phone/", "/operator":
        assert pages(other, GZIP) is None


def test_the_page_and_its_worker_may_reach_only_their_own_server():
    pages = PhonePages()
    assert pages("/?from=mail", {})[2].startswith(b"<!doctype html>")
    for path in "/", "/phone/worker.js":
        policy = pages(path, GZIP)[1]["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        sources = {source for rule in policy.split("; ") for source in rule.split()[1:]}
        assert sources == {"'none'", "'self'", "'wasm-unsafe-eval'"}


def test_a_phone_gets_the_same_client_but_for_two_seams():
    archive = ZipFile(io.BytesIO(gzip.decompress(PhonePages()("/phone/umbel.zip", GZIP)[2])))
    names = [name.removeprefix("umbel/") for name in archive.namelist()]
    changed = {name for name in names if archive.read(f"umbel/{name}") != (ROOT / name).read_bytes()}
    assert "client/cluster/member.py" in names and changed == {"protocol/primitives.py", "edge/runtime.py"}
