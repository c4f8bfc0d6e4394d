"""umbel init: a home for the server and an invite for devices."""

import argparse
from pathlib import Path

from ..protocol.errors import InputError
from ..protocol.invite import Address, Invite
from ..server.home import ServerHome
from .invite import add_expiry, hand_out


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="gets server/, invite.txt and invite.png")
    parser.add_argument("--address", metavar="HOST:PORT", required=True, help="where devices find the server")
    add_expiry(parser)


def run(args: argparse.Namespace) -> None:
    address = Address.parse(args.address)
    if address.host in ("0.0.0.0", "::"):
        raise InputError(f"Devices cannot connect to {address.host}. Give this machine's name or address.")
    if (args.folder / "invite.txt").exists():
        raise InputError(f"{args.folder} already holds a federation. `umbel invite` makes another invite.")
    home = ServerHome.create(args.folder / "server", address)
    invite = Invite.first(address, home.fingerprint)
    home.accept(invite, args.expires)
    hand_out(invite, args.folder)
    print(
        f"The server needs only {home.path}. Keep the invite from anyone who is not to join.\n"
        f"  On the server:   umbel serve job.toml --home {home.path} --out run\n"
        f"  On each device:  umbel join {args.folder / 'invite.txt'} --data FILE\n"
        "  For phones:      umbel phone, once on the server; then scan the QR code"
    )
