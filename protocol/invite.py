"""The invite: all that a device needs to find the server, recognise it and be let in."""

import base64
import hashlib
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from .errors import InputError, check_format
from .streams import derive, extract

FORMAT = 1
# Asked for this name, a server shows the certificate that invites pin even if it has another for browsers.
PINNED_NAME = "link.umbel.invalid"

_CHECK_BYTES = 3
_MAX_FILE_BYTES = 1 << 16


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            parts = urlsplit("//" + text.strip().removeprefix("https://").removesuffix("/"))
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
            if not port or not re.fullmatch(r"[\w.:-]+", host) or parts.path or parts.username:
                raise ValueError
        except ValueError as error:
            raise InputError(
                f"{text!r} is not HOST:PORT, such as fl.example.org:8443, 192.168.1.20:8443 or [::1]:8443."
            ) from error
        return cls(host, port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Invite:
    address: Address
    fingerprint: bytes  # SHA-256 of the server's certificate
    secret: bytes = field(repr=False)  # the same in all of a federation's invites
    ticket: bytes = field(repr=False)  # this invite's own, so that it can expire alone

    @classmethod
    def first(cls, address: Address, fingerprint: bytes) -> Self:
        return cls(address, fingerprint, os.urandom(16), os.urandom(16))

    def another(self) -> Self:
        return replace(self, ticket=os.urandom(16))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a code or its URL, even if mail has broken it over lines. Errors never quote it."""
        found = re.search(r"umbel(\d{1,4})-([A-Za-z0-9_-]+)\W*$", "".join(text.split()))
        if not found:
            raise InputError("That is not an invite: give the file from `umbel init`, or the code in it.")
        check_format(int(found[1]), FORMAT, "The invite")
        try:
            data = base64.urlsafe_b64decode(found[2] + "==")
            body = data[:-_CHECK_BYTES]
            if data != _checked(body):
                raise ValueError
            return cls(Address.parse(body[64:].decode()), body[:32], body[32:48], body[48:64])
        except ValueError as error:
            raise InputError("The invite is cut short or mistyped. Copy the whole of it again.") from error

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:  # a code is ASCII, also in a file saved as UTF-16
            text = file.read(_MAX_FILE_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
        try:
            return cls.parse(text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    @property
    def code(self) -> str:
        body = self.fingerprint + self.secret + self.ticket + str(self.address).encode()
        return f"umbel{FORMAT}-{base64.urlsafe_b64encode(_checked(body)).decode().rstrip('=')}"

    @property
    def url(self) -> str:
        """For phones. A browser keeps what follows `#` to itself."""
        return f"https://{self.address}/#{self.code}"

    @property
    def fleet_secret(self) -> bytes:
        """What devices vouch for their keys with. Nothing that the server holds leads to it."""
        return derive(extract(self.secret), "fleet")

    @property
    def admission_key(self) -> bytes:
        """A private X25519 key. The server holds only its public half."""
        return derive(extract(self.secret), "admission", self.ticket)


def _checked(body: bytes) -> bytes:
    return body + hashlib.sha256(body).digest()[:_CHECK_BYTES]
