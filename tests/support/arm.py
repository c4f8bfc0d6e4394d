"""Stand-ins for Raspberry Pi OS: Debian's ARM Pythons, unpacked under .cache/ and run by qemu.

Tests talk only to loopback, so `make test` first runs this file, which fetches what they need. It changes
nothing of the host's apt or dpkg.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from umbel.edge.bundle.targets import TARGETS
from umbel.edge.bundle.wheels import download
from umbel.protocol.errors import UmbelError

CACHE = Path(__file__).resolve().parents[2] / ".cache/arm"
WHEELS = CACHE / "wheels"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


@dataclass(frozen=True)
class Processor:
    debian: str
    qemu: str
    model: str
    cpuinfo: str


A53 = Processor(
    "arm64",
    "qemu-aarch64-static",
    "cortex-a53",
    "Features\t: fp asimd evtstrm crc32 cpuid\nCPU architecture: 8\nCPU part\t: 0xd03\n",
)
A7 = Processor(
    "armhf",
    "qemu-arm-static",
    "cortex-a7",
    "Features\t: half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt vfpd32 lpae evtstrm\n"
    "CPU architecture: 7\nCPU part\t: 0xc07\n",
)


@dataclass(frozen=True)
class System:
    target: str
    release: str
    processor: Processor

    def __str__(self):
        return f"{self.target}-{self.release}"

    @property
    def root(self):
        return CACHE / str(self)

    @property
    def python(self):
        """A script that is also that Python's `sys.executable`, so that it can start more of itself."""
        return self.root / "usr/bin/emulated-python"

    @property
    def ready(self):
        return bool(shutil.which(self.processor.qemu)) and self.python.exists()


PI64, PI32, TRIXIE = (
    System("pi64", "bookworm", A53),
    System("pi32", "bookworm", A7),
    System("pi64", "trixie", A53),
)


def fetch_wheels():
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        (flat := Path(scratch, "flat")).mkdir()
        for target in TARGETS.values():
            download(target, Path(scratch, target.name))
        for wheel in list(Path(scratch).glob("pi*/**/*.whl")):
            wheel.replace(flat / wheel.name)
        shutil.rmtree(WHEELS, ignore_errors=True)
        flat.rename(WHEELS)


def fetch_system(system, mirror):
    shutil.rmtree(system.root, ignore_errors=True)
    packages = ["python3", "libstdc++6", *TARGETS[system.target].system_packages.values()]
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        apt = _private_apt(Path(scratch), system, mirror)
        _run(*apt, "update", "--error-on=any")
        _run(*apt, "install", "--yes", "--download-only", "--no-install-recommends", *packages)
        for package in Path(scratch, "archives").glob("*.deb"):
            _run("dpkg-deb", "--extract", package, system.root)
    if not (system.root / "lib").exists():
        (system.root / "lib").symlink_to("usr/lib")
    _write_cpuinfo(system)
    _write_python(system)


def _private_apt(folder, system, mirror):
    for name in "lists/partial", "archives/partial":
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {system.release} main\n")
    # Read after the host's settings, whose proxy it keeps and whose hooks it drops.
    hooks = "APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success"
    (folder / "apt.conf").write_text("".join(f"#clear {hook};\n" for hook in hooks))
    options = {
        "APT::Architecture": system.processor.debian,
        "APT::Architectures": system.processor.debian,
        "Acquire::Languages": "none",
        "Dir::Cache": folder,
        "Dir::State": folder,
        "Dir::State::status": folder / "status",
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": "-",
    }
    return [
        "apt-get",
        "-qq",
        "-c",
        folder / "apt.conf",
        *(f"-o{key}={value}" for key, value in options.items()),
    ]


def _write_cpuinfo(system):
    """LiteRT picks its kernels by this file, and crashes on the host's."""
    (system.root / "proc").mkdir(exist_ok=True)
    core = f"CPU implementer\t: 0x41\n{system.processor.cpuinfo}CPU variant\t: 0x0\nCPU revision\t: 4\n\n"
    cores = range(os.sysconf("SC_NPROCESSORS_CONF"))
    (system.root / "proc/cpuinfo").write_text("".join(f"processor\t: {number}\n{core}" for number in cores))


def _write_python(system):
    # Unpacking runs no update-alternatives, so BLAS is not where the loader looks.
    libraries = ":".join(
        map(str, [*system.root.glob("usr/lib/*/blas"), *system.root.glob("usr/lib/*/lapack")])
    )
    qemu = [system.processor.qemu, "-cpu", system.processor.model, "-L", system.root, "-0", system.python]
    command = [*qemu, "-E", f"LD_LIBRARY_PATH={libraries}", system.root / "usr/bin/python3"]
    system.python.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    system.python.chmod(0o755)


def _debian_mirror():
    """The one that this machine's apt uses."""
    if not shutil.which("apt-get") or not KEYRING.exists():
        return None
    sources = _run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(COMPONENT)")
    return (
        found[1]
        if (found := re.search(r"^(\S+/debian/|mirror\S+/debian\.list/?) main$", sources, re.M))
        else None
    )


def _run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise UmbelError(f"{command[0]} failed: {done.stderr}")
    return done.stdout


def fetch():
    """What cannot be fetched is left out, and the tests that need it skip."""
    CACHE.mkdir(parents=True, exist_ok=True)
    stamp, wanted = WHEELS / "targets.txt", repr(TARGETS) + (CACHE.parents[1] / "pyproject.toml").read_text()
    with ThreadPoolExecutor() as pool:
        jobs = []
        if not stamp.exists() or stamp.read_text() != wanted:
            jobs.append(pool.submit(lambda: (fetch_wheels(), stamp.write_text(wanted))))
        absent = [one for one in (PI64, PI32, TRIXIE) if shutil.which(one.processor.qemu) and not one.ready]
        if absent and (mirror := _debian_mirror()):
            jobs += [pool.submit(fetch_system, system, mirror) for system in absent]
    for job in jobs:
        try:
            job.result()
        except UmbelError as error:
            print(f"Some tests of the Pi bundle will be skipped. {error}", file=sys.stderr)


if __name__ == "__main__":
    fetch()
