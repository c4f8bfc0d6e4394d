"""What `init`, `invite` and `join` write, show and refuse."""

import base64
import os
import pty
import stat
import subprocess
from contextlib import suppress
from dataclasses import replace

import pytest

from support.deployment import Deployment, wait_until
from support.saboteur import sabotaged
from umbel.cli.main import main
from umbel.protocol.invite import Invite
from umbel.server.link import LinkGrid


def test_secrets_are_private_and_the_servers_home_holds_none_of_the_invites(deployment):
    invite = Invite.read(deployment.invite)
    for name in "invite.txt", "invite.png", "server/key.pem", "server/operator-token":
        assert stat.S_IMODE((deployment.federation / name).stat().st_mode) == 0o600
    stored = b"".join(path.read_bytes() for path in deployment.server_home.rglob("*") if path.is_file())
    for secret in invite.secret, invite.ticket, invite.fleet_secret, invite.admission_key:
        assert not any(form in stored for form in (secret, secret.hex().encode(), base64.b64encode(secret)))
    assert invite.code.encode() not in stored and invite.code not in deployment.logs()


def test_a_terminal_is_shown_the_qr_code_and_url(tmp_path):
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [*Deployment.UMBEL, "init", tmp_path, "--address", "pi.local:8443"], stdout=terminal
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as output:
        while piece := output.read(4096):
            shown += piece
    assert process.wait() == 0
    assert Invite.read(tmp_path / "invite.txt").url in shown.decode() and shown.decode().count("█") > 100


def test_a_wrong_certificate_invite_or_version_fails_at_once_and_says_which(deployment, cluster):
    invite, data = Invite.read(deployment.invite), cluster / "train.csv"
    with LinkGrid(deployment.server_home):
        devices = {
            "certificate": deployment.join("a", data, invite=replace(invite, fingerprint=bytes(32)).code),
            "does not know this invite": deployment.join("b", data, invite=invite.another().url),
            "the device version 99": deployment.join("c", data, umbel=sabotaged("constant VERSION 99")),
        }
        for cause, device in devices.items():
            assert device.wait() == 2 and cause in device.log and "Waiting" not in device.log


def test_a_name_stays_with_its_first_device_and_an_invite_expires(deployment, cluster):
    data, lasting = cluster / "train.csv", Invite.read(deployment.invite).code
    deployment.run("invite", deployment.federation, "--expires", "0.001s")
    with LinkGrid(deployment.server_home) as grid:
        owner = deployment.join("bank", data, invite=lasting)
        nodes = wait_until(grid.names)
        impostor = deployment.join("bank", data, invite=lasting, home=deployment.home("impostor"))
        late = deployment.join("shop", data)
        assert impostor.wait() == 2 and "Another device already has the name 'bank'" in impostor.log
        assert late.wait() == 2 and "has expired" in late.log
        assert grid.names() == nodes
    assert owner.wait() == 0


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("init . --address 127.0.0.1:1", "already holds a federation"),
        ("init new --address example.org", "is not HOST:PORT"),
        ("init new --address 0.0.0.0:8443", "Devices cannot connect to 0.0.0.0"),
        ("invite elsewhere --home server", "Put any earlier invite there"),
        ("revoke nobody --home server", "no device named 'nobody'"),
        ("revoke nobody --home elsewhere", "not a server's home"),
        ("join invite.txt --data absent.csv --home pi", "absent.csv does not exist"),
        ("join invite.txt --home pi", "with --data"),
        ("join invite.png --data invite.txt --home pi", "invite.png: That is not an invite"),
        ("join invite.txt --data invite.txt --home pi --min-group 0", "at least 1"),
        ("join invite.txt --data invite.txt --home server", "not a device's home"),
        ("serve job.toml --home server --out run --key key.pem", "go together"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_lost(tmp_path, monkeypatch, capsys, command, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["init", ".", "--address", "127.0.0.1:1"]) == 0
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert main(command.split()) == 2 and cause in capsys.readouterr().err
    assert files == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
