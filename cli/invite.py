"""umbel invite: another invite to a federation."""

import argparse
import io
import re
import sys
from pathlib import Path

import segno

from ..protocol.errors import InputError
from ..protocol.files import write_atomically
from ..protocol.invite import Invite
from ..server.home import ServerHome

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the folder from `umbel init`")
    parser.add_argument("--home", metavar="DIR", type=Path, help="the server's home, if not DIR/server")
    add_expiry(parser)


def add_expiry(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--expires",
        metavar="TIME",
        type=duration,
        help="admit no new device with this invite after TIME, such as 30m, 12h or 7d (default: never)",
    )


def duration(text: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    if not found or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a length of time, such as 30m, 12h or 7d")
    return float(found[1]) * _SECONDS[found[2]]


def run(args: argparse.Namespace) -> None:
    home, earlier = ServerHome(args.home or args.folder), args.folder / "invite.txt"
    if not earlier.exists():
        raise InputError(
            f"There is no {earlier}. Put any earlier invite there, even an expired one: "
            "it holds the federation's secret, which the server does not."
        )
    invite = Invite.read(earlier).another()
    if invite.fingerprint != home.fingerprint:
        raise InputError(f"{earlier} is not an invite to the server in {home.path}.")
    home.accept(invite, args.expires)
    hand_out(invite, args.folder)


def hand_out(invite: Invite, folder: Path) -> None:
    """Write the invite's files. Only a terminal is shown the secret, since other output may be a log."""
    code, picture = segno.make(invite.url, error="l"), io.BytesIO()
    code.save(picture, kind="png", scale=8)
    write_atomically(folder / "invite.txt", invite.code.encode() + b"\n", private=True)
    write_atomically(folder / "invite.png", picture.getvalue(), private=True)
    if sys.stdout.isatty():
        code.terminal(compact=True, border=2)
        print(invite.url)
    print(f"The invite is in {folder / 'invite.txt'}, and as a QR code in {folder / 'invite.png'}.")
