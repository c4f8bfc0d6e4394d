"""The `umbel` command of a Pi bundle: a device's commands, and those that set up its service."""

import argparse
import getpass
import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from ..edge.bundle.installer import Installation, Settings
from ..edge.bundle.unit import NAME
from ..protocol.errors import InputError
from . import main as entry

COMMANDS = {name: entry.COMMANDS[name] for name in ("join", "predict")} | {
    "install": "Set up a service that joins now and after every reboot, or upgrade or change it",
    "uninstall": "Remove the service and Umbel",
    "check": "Check the invite, the options and the libraries of `umbel join`, and contact nobody",
}
_LOADED_IN_A_JOB = "client.cluster.member", "client.vertical.party", "client.data.images", "edge.runtime"


def main(library: Path, system_packages: dict[str, str]) -> int:
    """Called by the bundle's launcher, with the folder of the libraries for this Python."""
    own: dict[str, Callable[[argparse.ArgumentParser, list[str]], None]] = {
        "install": lambda parser, argv: _install(_install_options(parser, argv), library, system_packages),
        "uninstall": _uninstall,
        "check": _check,
    }

    def run(argv: list[str]) -> int:
        command = argv[0] if argv else "--help"
        try:
            if command in ("-h", "--help"):
                print("usage: umbel COMMAND [--help] ...\n")
                print("\n".join(f"  {name:11}{summary}" for name, summary in COMMANDS.items()))
            elif command in own:
                own[command](
                    argparse.ArgumentParser(f"umbel {command}", None, COMMANDS[command] + "."), argv[1:]
                )
            else:
                return entry.main(argv)
        except ModuleNotFoundError as error:
            if (error.name or "").startswith("umbel."):
                what = f"This use of `umbel {command}`" if command in COMMANDS else f"`umbel {command}`"
                raise InputError(
                    f"{what} is not in the Pi bundle, which holds only a device's parts. "
                    "Run it on a machine where Umbel was installed with pip."
                ) from error
            if error.name in system_packages:
                packages = " ".join(system_packages.values())
                raise InputError(
                    f"This system lacks packages. Run: sudo apt-get install {packages}"
                ) from error
            raise
        return 0

    return entry.main(sys.argv[1:], run)


def _install_options(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    parser.epilog = "What you leave out stays as it was at the last install, except --consent."
    parser.add_argument("invite", metavar="INVITE", type=Path, nargs="?", help="the invite's file")
    parser.add_argument("--data", metavar="FILE", type=os.path.abspath, help="read in place, never copied")
    parser.add_argument("--user", help="the account that the service runs as (default: yours)")
    parser.add_argument("--name", help="as for `umbel join`")
    parser.add_argument("--min-group", metavar="N", type=int, help="as for `umbel join`")
    parser.add_argument("--consent", action="append", help="as for `umbel join`")
    _add_root(parser)
    return parser.parse_args(argv)


def _install(args: argparse.Namespace, library: Path, system_packages: dict[str, str]) -> None:
    installation = Installation(args.root)
    given = {key: value for key, value in vars(args).items() if value is not None}
    given.pop("root")
    invite = given.pop("invite", installation.invite)
    settings: dict[str, Any] = (
        {"user": os.environ.get("SUDO_USER") or getpass.getuser()} | installation.earlier_settings() | given
    )
    if args.invite and not os.path.isfile(invite):  # not quoted, for it may be the secret code
        raise InputError(
            "INVITE must name a file that holds the invite, and there is no such file. "
            "The code itself is refused here, because sudo writes its arguments to the system's log."
        )
    if "data" not in settings or not invite.exists():
        raise InputError("A first install needs an invite and data: sudo ./install.sh invite.txt --data FILE")
    installation.add_system_packages(system_packages)
    installation.install(library, invite, Settings(**settings))
    entry.say(
        f"Umbel is installed. Its service runs as {settings['user']}, with its home in {installation.home}."
    )
    if installation.live:
        entry.say(f"It has started. To follow it: journalctl --unit {NAME} --follow")


def _uninstall(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument(
        "--purge", action="store_true", help="also delete the device's key, models and shares"
    )
    _add_root(parser)
    args = parser.parse_args(argv)
    installation = Installation(args.root)
    installation.uninstall(args.purge)
    kept = (
        f" The device's key and models are still in {installation.home}."
        if installation.home.exists()
        else ""
    )
    entry.say(f"Umbel is removed.{kept}")


def _check(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    from ..client.join import read_invite
    from ..protocol.keys import check_name
    from . import join

    join.configure(parser)
    args = parser.parse_args(argv)
    read_invite(args.invite)
    if args.min_group < 1:
        raise InputError(f"--min-group must be at least 1, not {args.min_group}.")
    if args.name is not None:
        check_name(args.name)
    for module in _LOADED_IN_A_JOB:
        import_module(f"..{module}", __package__)
    entry.say("The invite and the options are valid, and the libraries load.")


def _add_root(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--root",
        metavar="DIR",
        type=Path,
        default=Path("/"),
        help="a trial: use DIR for /, and start nothing",
    )
