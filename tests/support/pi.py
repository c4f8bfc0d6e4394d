"""A bundle, unpacked and installed into a scratch root by its own installer."""

import getpass
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

USER = getpass.getuser() if os.geteuid() else "nobody"


class Pi:
    """`data` is a folder that the service's user can read, which pytest's own folders are not."""

    def __init__(self, archive, python, folder):
        if not shutil.which("systemctl") or not shutil.which("systemd-analyze"):
            pytest.skip("The installer needs systemctl. Run: sudo apt-get install systemd")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
        (self.bundle,) = folder.glob("umbel-pi*")
        self.python, self.root = python, folder / "root"
        self.program, self.home = self.root / "opt/umbel-device", self.root / "var/lib/umbel-device"
        self.unit = self.root / "etc/systemd/system/umbel-device.service"
        self.invite = self.root / "etc/umbel-device/invite.txt"
        self._data = tempfile.TemporaryDirectory()
        self.data = Path(self._data.name)
        self.data.chmod(0o755)

    def close(self):
        self._data.cleanup()

    def add_data(self, name, text):
        (path := self.data / name).write_text(text)
        path.chmod(0o644)
        return path

    def install(self, *arguments, status=0):
        return self._run([self.bundle / "install.sh", *arguments, "--root", self.root], status)

    def umbel(self, *arguments, status=0):
        """The installed command."""
        return self._run([self.python, "-I", self.root / "usr/local/bin/umbel", *arguments], status)

    @property
    def service(self):
        """What the unit starts, for arguments that need no escapes."""
        (line,) = (line for line in self.unit.read_text().splitlines() if line.startswith("ExecStart="))
        return [self.python, "-I", *shlex.split(line.removeprefix("ExecStart="))]

    def _run(self, command, status):
        environment = os.environ | {"UMBEL_PYTHON": str(self.python), "SUDO_USER": USER}
        done = subprocess.run(
            list(map(str, command)),
            env=environment,
            cwd=self.data,
            umask=0o077,
            capture_output=True,
            text=True,
        )
        printed = done.stdout + done.stderr
        assert done.returncode == status and "Traceback" not in printed, printed
        return printed
