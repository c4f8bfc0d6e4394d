"""Puts a bundle on a Pi, and takes it off. It needs only the standard library: pi32 starts without NumPy."""

import json
import os
import pwd
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...protocol.errors import InputError, UmbelError, check_format
from ...protocol.files import write_atomically
from .unit import NAME, unit_text

FORMAT = 1


@dataclass(frozen=True)
class Settings:
    """What the service joins with."""

    data: str
    user: str
    name: str | None = None
    min_group: int | None = None
    consent: list[str] = field(default_factory=list)

    @property
    def options(self) -> list[str]:
        values = [("data", self.data), ("name", self.name), ("min-group", self.min_group)]
        values += [("consent", consent) for consent in self.consent]
        return [f"--{option}={value}" for option, value in values if value is not None]


class Installation:
    """Umbel's files on a system. Under any root but /, nothing is started and no package is installed."""

    def __init__(self, root: Path) -> None:
        self.root = root = root.resolve()
        self.live = root == Path("/")
        if self.live and os.geteuid():
            raise InputError("Only root can change the system's services. Put sudo before the command.")
        if self.live and not Path("/run/systemd/system").is_dir():
            raise InputError("systemd does not run this system. Start `bin/umbel join` in another way.")
        self.program, self.home = root / "opt" / NAME, root / "var/lib" / NAME
        self.command, self.link = self.program / "bin/umbel", root / "usr/local/bin/umbel"
        self.invite, self.settings = root / "etc" / NAME / "invite.txt", root / "etc" / NAME / "service.json"
        self.unit = root / "etc/systemd/system" / f"{NAME}.service"

    def earlier_settings(self) -> dict[str, Any]:
        """Those that carry over. A consent does not, so that none is in force because it was forgotten."""
        if not self.settings.exists():
            return {}
        try:
            stored = json.loads(self.settings.read_bytes())
            check_format(stored["format"], FORMAT, str(self.settings))
            return {key: stored[key] for key in ("data", "user", "name", "min_group")}
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{self.settings} is damaged. Delete it, and give every option.") from error

    def add_system_packages(self, packages: dict[str, str]) -> None:
        if not (missing := [package for module, package in packages.items() if not find_spec(module)]):
            return
        if not self.live:
            raise InputError(f"This system lacks packages. Run: sudo apt-get install {' '.join(missing)}")
        print(f"Installing the system's {', '.join(missing)}.", flush=True)
        _call("apt-get", "update")
        _call("apt-get", "install", "--yes", "--no-install-recommends", *missing)

    def install(self, library: Path, invite: Path, settings: Settings) -> None:
        """An earlier installation is touched only once the new one has passed its check."""
        os.umask(0o022)
        user = _account(settings.user)
        _check_readable(settings.data, user)
        with self._draft(library) as draft:
            _check_joining(draft, invite, settings)
            shutil.rmtree(self.program, ignore_errors=True)
            draft.rename(self.program)
        self._write_settings(invite, settings, user)
        if not os.path.lexists(self.link):
            self.link.parent.mkdir(parents=True, exist_ok=True)
            self.link.symlink_to(self.command)
        _call("systemctl", "--quiet", f"--root={self.root}", "enable", self.unit.name)
        if self.live:
            os.sync()  # a Pi is often switched off at the wall
            _call("systemctl", "daemon-reload")
            _call("systemctl", "restart", self.unit.name)

    def uninstall(self, purge: bool) -> None:
        if self.unit.exists():
            if self.live:
                _call("systemctl", "stop", self.unit.name)
            _call("systemctl", "--quiet", f"--root={self.root}", "disable", self.unit.name)
            self.unit.unlink()
            if self.live:
                _call("systemctl", "daemon-reload")
        if self.link.is_symlink() and self.link.readlink() == self.command:
            self.link.unlink()
        for folder in self.invite.parent, self.program, *([self.home] if purge else []):
            if folder.exists():
                shutil.rmtree(folder)

    @contextmanager
    def _draft(self, library: Path) -> Iterator[Path]:
        """A copy of the bundle for this Python alone, which is root's and which anyone can read."""
        bundle, draft = library.parents[1], self.program.with_name(f".{NAME}.draft")
        files = [bundle / name for name in ("LICENSE", "README.txt", "bundle.json", "bin/umbel")]
        files += [library / name for name in ("files.txt", *(library / "files.txt").read_text().splitlines())]
        shutil.rmtree(draft, ignore_errors=True)
        try:
            for path in files:
                copy = draft / path.relative_to(bundle)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
            (draft / "bin/umbel").chmod(0o755)
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _write_settings(self, invite: Path, settings: Settings, user: pwd.struct_passwd) -> None:
        for folder in self.invite.parent, self.unit.parent, self.home.parent:
            folder.mkdir(parents=True, exist_ok=True)
        self.home.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self.invite, invite.read_bytes(), private=True)
        os.chown(self.invite, user.pw_uid, user.pw_gid)
        if self.home.stat().st_uid != user.pw_uid:
            _call("chown", "--recursive", "--no-dereference", f"{user.pw_uid}:{user.pw_gid}", str(self.home))
        write_atomically(self.settings, json.dumps({"format": FORMAT} | asdict(settings), indent=1).encode())
        command = [str(self.command), "join", str(self.invite), f"--home={self.home}", *settings.options]
        write_atomically(self.unit, unit_text(command, user.pw_uid).encode())


def _account(name: str) -> pwd.struct_passwd:
    try:
        user = pwd.getpwnam(name)
    except KeyError:
        raise InputError(
            f"There is no user {name!r}. Give --user an account that can read the data."
        ) from None
    if user.pw_uid == 0:
        raise InputError("The service does not run as root. Give --user an account that can read the data.")
    return user


def _check_readable(data: str, user: pwd.struct_passwd) -> None:
    if not os.path.exists(data):
        raise InputError(f"{data} does not exist.")
    groups = os.getgrouplist(user.pw_name, user.pw_gid)
    identity: dict[str, Any] = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": groups}
    if subprocess.run(["test", "-r", data], **({} if os.geteuid() else identity)).returncode:
        raise InputError(
            f"The service would run as {user.pw_name}, who cannot read {data}. "
            "Move the data, or give --user an account that can."
        )


def _check_joining(draft: Path, invite: Path, settings: Settings) -> None:
    """This also compiles what the service loads, which the service itself has no right to store."""
    command = [sys.executable, "-I", draft / "bin/umbel", "check", invite.absolute(), *settings.options]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2].removeprefix("umbel: ")
        if done.returncode == 2:
            raise InputError(reason.removeprefix("umbel check: error: "))
        raise UmbelError(f"Umbel does not run on this system (status {done.returncode}). {reason}")


def _call(*command: str) -> None:
    if status := subprocess.run(command).returncode:
        raise UmbelError(f"`{' '.join(command)}` failed with status {status}. Mend that, and run this again.")
