"""umbel revoke: bar a device, also from a server that is running."""

import argparse
from pathlib import Path

from ..server.home import ServerHome


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the device's name")
    parser.add_argument("--home", metavar="DIR", type=Path, required=True, help="the server's home")


def run(args: argparse.Namespace) -> None:
    ServerHome(args.home).revoke(args.name)
    print(
        f"{args.name} is revoked. It holds an invite, so no invite made so far admits new devices.\n"
        "Admitted devices carry on. For new ones, run `umbel invite`."
    )
