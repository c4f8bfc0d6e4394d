"""The server's home: its certificate, and whom it lets in. Nothing in it leads to an invite's secret.

    home.json                   the format and the address
    certificate.pem, key.pem    what invites pin
    operator-token              opens the operator's page
    access.json                 the invites' public keys, and revoked keys; written by the commands
    devices/                    each name's first key; written by the server

So `umbel invite` and `umbel revoke` need no word with a running server.
"""

import hashlib
import json
import re
import secrets
import ssl
import time
from pathlib import Path
from typing import Any

from ..protocol.admission import Join
from ..protocol.errors import InputError, check_format, suggest
from ..protocol.files import write_atomically
from ..protocol.invite import Address, Invite
from ..protocol.keys import check_name
from ..protocol.primitives import PrivateKey
from ..protocol.streams import derive, extract
from .link.tls import generate_certificate

FORMAT = 1
REVOKED = "The server's operator has revoked this device."


class ServerHome:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if (self.path / "server" / "home.json").exists():
            self.path /= "server"
        if not (self.path / "home.json").exists():
            raise InputError(f"{path} is not a server's home. `umbel init DIR` makes one, as DIR/server.")
        facts = _read(self.path / "home.json", "format", "address")
        check_format(facts["format"], FORMAT, str(self.path))
        self.address = Address.parse(facts["address"])
        self.certificate, self.key = self.path / "certificate.pem", self.path / "key.pem"
        self.token_file = self.path / "operator-token"
        try:
            self.fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(self.certificate.read_text())).digest()
        except ValueError as error:
            raise InputError(f"{self.certificate} is damaged.") from error
        self._node_secret = extract(self.key.read_bytes())

    @classmethod
    def create(cls, path: str | Path, address: Address) -> "ServerHome":
        """A new home, which accepts no invite yet."""
        path = Path(path)
        if (path / "home.json").exists():
            raise InputError(
                f"{path} is already a server's home. `umbel invite` makes another invite for it."
            )
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        (path / "devices").mkdir(exist_ok=True)
        certificate, key = generate_certificate(address.host)
        write_atomically(path / "certificate.pem", certificate)
        write_atomically(path / "key.pem", key, private=True)
        _write_token(path / "operator-token")
        _write(path / "access.json", {"invites": {}, "revoked": []})
        _write(path / "home.json", {"format": FORMAT, "address": str(address)})
        return cls(path)

    @property
    def operator_token(self) -> str:
        """Made anew if its file was removed, which is how an operator replaces it."""
        if not self.token_file.exists():
            _write_token(self.token_file)
        token = self.token_file.read_text(errors="replace").strip()
        if not re.fullmatch(r"[A-Za-z0-9_-]{16,}", token):
            raise InputError(f"{self.token_file} is damaged. Remove it, and the server makes a new token.")
        return token

    def accept(self, invite: Invite, seconds: float | None = None) -> None:
        """Let new devices in with `invite`, for `seconds` by the server's clock or for good."""
        access = self._access()
        access["invites"][PrivateKey(invite.admission_key).public.hex()] = seconds and time.time() + seconds
        _write(self.path / "access.json", access)

    def revoke(self, name: str) -> None:
        """Bar a device and free its name. Every invite ends too, or it could come back under a new key."""
        devices = self.devices()
        if name not in devices:
            hint = suggest(name, devices) if devices else "None has joined yet."
            raise InputError(f"There is no device named {name!r}. {hint}")
        access = self._access()
        access["revoked"].append(devices[name].hex())
        access["invites"] = dict.fromkeys(access["invites"], 0)
        _write(self.path / "access.json", access)

    def revoked(self) -> set[bytes]:
        return set(map(bytes.fromhex, self._access()["revoked"]))

    def devices(self) -> dict[str, bytes]:
        """The lasting key of each admitted device, by name."""
        records = [_read(path, "name", "key") for path in (self.path / "devices").glob("*.json")]
        revoked = self._access()["revoked"]
        return {each["name"]: bytes.fromhex(each["key"]) for each in records if each["key"] not in revoked}

    def admit(self, join: Join) -> int:
        """The node id of a device that has proved its keys, or an InputError to send it."""
        access, key = self._access(), join.lasting.hex()
        if key in access["revoked"]:
            raise InputError(REVOKED)
        if join.invite.hex() not in access["invites"]:
            raise InputError("The server does not know this invite. Ask its operator for a new one.")
        record = self.path / "devices" / f"{hashlib.sha256(check_name(join.name).encode()).hexdigest()}.json"
        owner = _read(record, "key")["key"] if record.exists() else None
        if owner != key:
            expires = access["invites"][join.invite.hex()]
            if expires is not None and expires < time.time():
                ended = "has expired" if expires else "has been withdrawn"
                raise InputError(f"The invite {ended}. Ask the server's operator for a new one.")
            if owner is not None and owner not in access["revoked"]:
                raise InputError(
                    f"Another device already has the name {join.name!r}. Choose another with --name, "
                    "or give the --home with which this one first joined."
                )
            _write(record, {"name": join.name, "key": key})
        return 2 + (int.from_bytes(derive(self._node_secret, join.name, join.lasting)[:8]) >> 2)

    def _access(self) -> dict[str, Any]:
        return _read(self.path / "access.json", "invites", "revoked")


def _read(path: Path, *keys: str) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
        return {key: found[key] for key in keys}
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged.") from error


def _write_token(path: Path) -> None:
    write_atomically(path, secrets.token_urlsafe(24).encode() + b"\n", private=True)


def _write(path: Path, value: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(value, indent=1).encode() + b"\n", private=True)
