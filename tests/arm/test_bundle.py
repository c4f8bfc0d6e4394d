"""What a bundle holds, and where it refuses to run."""

import json
import os
import re
import tarfile

import pytest

from support.command import umbel
from umbel.edge.bundle import archive, launcher
from umbel.edge.bundle.targets import GLIBC, PI32, PI64, TARGETS
from umbel.protocol.errors import UmbelError

ARM64, ARMHF = PI64.multiarch, PI32.multiarch


@pytest.mark.parametrize("target", TARGETS)
def test_it_holds_a_devices_parts_and_their_licences(archives, target):
    with tarfile.open(archives[target]) as tar:
        names = [name.removeprefix(f"umbel-{target}/") for name in tar.getnames()]
        facts = json.load(tar.extractfile(f"umbel-{target}/bundle.json"))
        assert b"Apache License" in tar.extractfile(f"umbel-{target}/LICENSE").read()
    assert archives[target].stat().st_size <= 50_000_000
    barred = r"/(flwr|tensorflow|keras|sklearn|server|strategies|exporter|tests)/|WebGpu|x86_64"
    assert not [name for name in names if re.search(barred, name)]
    for python in facts["pythons"]:
        assert f"lib/python{python}/umbel/client/join.py" in names
        for library in {*facts["wheels"], *facts["pure_wheels"]} - {"tflite-runtime"}:  # its wheel has none
            licence = rf"lib/python{python}/{library.replace('-', '_')}-.*dist-info/.*(LICENSE|COPYING)"
            assert any(re.match(licence, name) for name in names), library
    assert target == "pi64" or not [name for name in names if "aarch64" in name]


@pytest.mark.parametrize(
    ("target", "system", "reason"),
    [
        (PI64, (ARM64, "aarch64", "3.13", "2.41"), None),
        (PI32, (ARMHF, "aarch64", "3.11", "2.36"), None),  # a Pi 4 runs a 32-bit OS on a 64-bit kernel
        (PI64, (ARMHF, "aarch64", "3.11", "2.36"), "is 32-bit. Use `umbel bundle --target pi32`"),
        (PI32, (ARM64, "aarch64", "3.11", "2.36"), "is 64-bit. Use `umbel bundle --target pi64`"),
        (PI32, (ARMHF, "armv7l", "3.13", "2.41"), "has 3.13. Put 64-bit Raspberry Pi OS on the card"),
        (PI64, (ARM64, "aarch64", "3.9", "2.31"), "Python 3.11 or 3.13, and this system has 3.9"),
        (PI64, (ARM64, "aarch64", "3.11", "2.31"), "glibc 2.31"),
        (PI32, (ARMHF, "armv6l", "3.11", "2.36"), "ARMv6"),
        (PI64, ("x86_64-linux-gnu", "x86_64", "3.11", "2.36"), "install Umbel with pip"),
    ],
)
def test_another_system_is_refused_with_the_fix(target, system, reason):
    found = launcher.misfit(vars(target) | {"glibc": list(GLIBC)}, *system)
    assert reason in found if reason else found is None


def test_a_failed_build_says_why_and_keeps_the_earlier_file(tmp_path, monkeypatch):
    (out := tmp_path / "pi.tar.gz").write_text("earlier")
    for name, value in {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "FIND_LINKS": tmp_path.as_uri()}.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    assert "pip could not fetch" in umbel("bundle", "--target", "pi32", "--out", out, status=1)
    assert ".tar.gz" in umbel("bundle", "--target", "pi32", "--out", tmp_path / "data.csv", status=2)

    monkeypatch.setattr(archive, "download", lambda *_: {"3.11": []})
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(UmbelError, match="over its limit"):
        archive.build("pi32", out)
    assert out.read_text() == "earlier"
