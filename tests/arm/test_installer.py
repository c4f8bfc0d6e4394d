"""The installer at full speed: the pi32 bundle, relabelled for this machine and using its libraries."""

import json
import os
import pwd
import re
import subprocess
import sys
import sysconfig
from contextlib import closing

import pytest

from support.pi import USER, Pi
from umbel.edge.bundle import installer
from umbel.edge.bundle.installer import Installation, Settings
from umbel.protocol.invite import Address, Invite

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
CODE = Invite.first(Address("127.0.0.1", 9), bytes(32)).code


@pytest.fixture
def pi(archives, tmp_path):
    with closing(Pi(archives["pi32"], sys.executable, tmp_path)) as pi:
        relabel(pi, multiarch=sysconfig.get_config_var("MULTIARCH"), pythons=[PYTHON], glibc=[0])
        (pi.bundle / "lib/python3.11").rename(pi.bundle / f"lib/python{PYTHON}")
        pi.add_data("invite.txt", CODE)
        pi.add_data("rows.csv", "a,label\n1,0\n")
        yield pi


def relabel(pi, **changes):
    path = pi.bundle / "bundle.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def as_systemd_reads(unit):
    """The unit's settings, by systemd's own parser, which must find no fault."""
    verify = ["systemd-analyze", "verify", "--man=no", unit]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr
    dump = subprocess.run(
        verify, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True
    )
    return dict(re.findall(r"^\t+([\w ]+): (.*)$", dump.stdout, re.M))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_service_is_unprivileged_starts_at_boot_and_keeps_the_invite_secret(pi):
    printed = pi.install("invite.txt", "--data", "rows.csv")
    user_id, unit = pwd.getpwnam(USER).pw_uid, as_systemd_reads(pi.unit)
    assert (unit["User"], unit["Restart"], unit["ProtectSystem"]) == (str(user_id), "on-failure", "strict")
    assert "\nRestartPreventExitStatus=2\n" in pi.unit.read_text()
    assert (pi.unit.parent / "multi-user.target.wants" / pi.unit.name).is_symlink()
    for path, mode in (pi.invite, 0o600), (pi.home, 0o700):
        assert (path.stat().st_mode & 0o777, path.stat().st_uid) == (mode, user_id)
    assert [path for path, content in contents(pi.root).items() if CODE.encode() in content] == [pi.invite]
    assert CODE not in printed
    assert {path.stat().st_mode & 0o777 for path in pi.program.rglob("*")} == {0o644, 0o755}
    assert not list(pi.bundle.rglob("*.pyc")) and list(pi.program.rglob("member.*.pyc"))


def test_paths_and_names_stay_text(pi):
    name = "a b'c\"d %h $HOME `id`;é\\n\nUser=0.csv"
    pi.add_data(name, "")
    pi.install("invite.txt", "--data", name, "--name=-%n ${X}")
    unit = as_systemd_reads(pi.unit)
    # systemd shows them as for a shell, and makes each $$ a $ only when it starts the command.
    data = rf"""--data={pi.data}/a b'c\"d %h \$\$HOME \`id\`;é\\n\nUser=0.csv"""
    assert unit["Command Line"].endswith(rf' "{data}" "--name=-%n \$\${{X}}"') and unit["User"] != "0"


def test_installing_again_upgrades_and_keeps_the_home_but_no_consent(pi):
    pi.install("invite.txt", "--data", "rows.csv", "--name", "shop", "--min-group", "4", "--consent", "open")
    assert pi.service[-1] == "--consent=open"
    before = pi.service[:-1]
    (pi.home / "model.tflite").write_text("trained")
    (pi.bundle / "README.txt").write_text("newer")
    for folder in pi.program, pi.bundle:
        (folder / f"lib/python{PYTHON}/older.py").touch()
    pi.install()
    assert pi.service == before and (pi.home / "model.tflite").read_text() == "trained"
    assert (pi.program / "README.txt").read_text() == "newer" and not list(pi.program.rglob("older.py"))

    pi.umbel("install", "--consent", "predict", "--root", pi.root)
    assert pi.service == [*before, "--consent=predict"] and pi.invite.read_text() == CODE


def test_a_refused_install_names_the_cause_and_changes_nothing(pi):
    assert "needs an invite and data" in pi.install("--data", "rows.csv", status=2)
    pi.install("invite.txt", "--data", "rows.csv")
    before = contents(pi.root)
    pi.add_data("short.txt", CODE[:-5])
    pi.add_data("private.csv", "").chmod(0)
    for arguments, cause in [
        (["short.txt"], "cut short"),
        ([CODE], "must name a file"),
        (["--data", "absent.csv"], "absent.csv does not exist"),
        (["--data", "private.csv"], f"{USER}, who cannot read"),
        (["--user", "root"], "does not run as root"),
        (["--user", "no such"], "no user 'no such'"),
        (["--consent", "all"], "invalid choice"),
        (["--min-group", "0"], "at least 1"),
    ]:
        printed = pi.install(*arguments, status=2)
        assert cause in printed and CODE not in printed
    (pi.bundle / f"lib/python{PYTHON}/umbel/edge/runtime.py").write_text("import os; os._exit(132)")
    assert "does not run on this system" in pi.install(status=1)
    relabel(pi, system_packages={"absent": "python3-absent"})
    assert "apt-get install python3-absent" in pi.install(status=2)
    assert contents(pi.root) == before


@pytest.mark.parametrize("purge", [False, True])
def test_uninstalling_leaves_only_the_home(pi, purge):
    pi.install("invite.txt", "--data", "rows.csv")
    (pi.home / "model.tflite").touch()
    pi.umbel("uninstall", "--root", pi.root, *["--purge"] * purge)
    left = [path for path in pi.root.rglob("*") if path.is_symlink() or not path.is_dir()]
    assert left == ([] if purge else [pi.home / "model.tflite"])


def test_a_running_system_gets_its_packages_and_starts_and_stops_the_service(pi, monkeypatch):
    """The commands are recorded and not run: they would act on this machine."""
    calls = []
    monkeypatch.setattr(installer, "_call", lambda *command: calls.append(" ".join(command)))
    monkeypatch.setattr(os, "sync", lambda: None)
    monkeypatch.setattr(os, "umask", lambda _: None)
    installation = Installation(pi.root)
    installation.live = True
    installation.add_system_packages({"numpy": "python3-numpy", "absent": "python3-absent"})
    assert calls == ["apt-get update", "apt-get install --yes --no-install-recommends python3-absent"]
    settings = Settings(str(pi.data / "rows.csv"), USER)
    installation.install(pi.bundle / f"lib/python{PYTHON}", pi.data / "invite.txt", settings)
    assert calls[-2:] == ["systemctl daemon-reload", "systemctl restart umbel-device.service"]
    installation.uninstall(purge=False)
    assert calls[-3] == "systemctl stop umbel-device.service"
