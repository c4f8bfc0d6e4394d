"""How a connection becomes a device. No step looks at the device's clock.

    server                      device
    Challenge(fresh key)  ->
                          <-    Join(name, lasting key, invite's key, a proof for each key)
    Welcome or Farewell   ->

A proof is a MAC under the exchange of that key with the challenge. It covers the name, the lasting key and
the server's fingerprint, so it serves no other connection, device or server.
"""

import hmac
from dataclasses import dataclass
from typing import TypeVar

from . import codec, messages, wire
from .errors import InputError, ProtocolError
from .invite import Invite
from .keys import server_secret
from .primitives import PrivateKey
from .streams import derive
from .wire import Packet

T = TypeVar("T")

MAX_PACKET_BYTES = 4096
LONGEST_BACK_OFF = 5.0  # seconds: a server that listens for longer has heard from every waiting device


@dataclass(frozen=True)
class Challenge:
    key: bytes


@dataclass(frozen=True)
class Join:
    name: str
    process: bytes  # new when the device restarts, the same when it only reconnects
    lasting: bytes
    lasting_proof: bytes
    invite: bytes
    invite_proof: bytes


@dataclass(frozen=True)
class Welcome:
    run: int  # Flower's run id, new when the server restarts
    node: int
    idle: float  # seconds of silence after which either side gives the connection up


@dataclass(frozen=True)
class Farewell:
    """The device should not come back."""

    status: int  # its exit status
    reason: str


_KINDS = {Challenge: wire.CHALLENGE, Join: wire.JOIN, Welcome: wire.WELCOME, Farewell: wire.FAREWELL}


def write(step: Challenge | Join | Welcome | Farewell) -> Packet:
    return Packet(_KINDS[type(step)], messages.VERSION, [codec.pack(step)])


def read(expected: type[T], packet: Packet) -> T:
    if packet.kind != _KINDS[expected]:  # pyright: ignore[reportArgumentType]
        raise ProtocolError(f"Something other than a {expected.__name__} arrived.")
    versions = messages.VERSION, packet.number
    messages.check_versions(*(versions if expected is Join else versions[::-1]))
    return codec.unpack(expected, packet.parts[0])


def answer(challenge: Challenge, invite: Invite, name: str, lasting_key: bytes, process: bytes) -> Join:
    lasting, ticket = PrivateKey(lasting_key), PrivateKey(invite.admission_key)
    claim = invite.fingerprint, name, process, lasting.public
    lasting_proof = derive(server_secret(lasting, challenge.key), "join", *claim)
    invite_proof = derive(server_secret(ticket, challenge.key), "join", *claim)
    return Join(name, process, lasting.public, lasting_proof, ticket.public, invite_proof)


def verify(join: Join, challenge: PrivateKey, fingerprint: bytes) -> None:
    """Check that the sender holds both private keys. Whether they are welcome is for the server's home."""
    claim = fingerprint, join.name, join.process, join.lasting
    for key, proof in (join.lasting, join.lasting_proof), (join.invite, join.invite_proof):
        if not hmac.compare_digest(proof, derive(server_secret(challenge, key), "join", *claim)):
            raise InputError("The device could not prove its keys: its invite is not for this server.")
