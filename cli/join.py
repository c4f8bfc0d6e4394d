"""umbel join: take part in a job from this device."""

import argparse
from pathlib import Path

from ..client.join import join
from ..protocol.cluster.job import DEFAULT_MIN_GROUP
from ..protocol.errors import failure
from .main import interrupt_on_termination, say

CONSENTS = {
    "predict": "score the rows of --data jointly, for the label holder",
    "open": "reveal this party's share of the model",
    "few-rows": "train on columns that allow few distinct rows, which the server could work out",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("invite", metavar="INVITE", help="the invite's file, code or URL")
    parser.add_argument(
        "--data", metavar="FILE", type=Path, help="this device's data (not needed to open a model)"
    )
    parser.add_argument("--name", help="a vertical job's party (default: the home's, or a new one)")
    parser.add_argument(
        "--home", metavar="DIR", type=Path, help="for its key and model (default: ~/.umbel/NAME or device)"
    )
    parser.add_argument(
        "--min-group",
        metavar="N",
        type=int,
        default=DEFAULT_MIN_GROUP,
        help="refuse to have its update summed with fewer devices in all (default: %(default)s)",
    )
    parser.add_argument(
        "--consent",
        action="append",
        choices=CONSENTS,
        default=[],
        help="let a vertical job " + "; ".join(f"{what} ({name})" for name, what in CONSENTS.items()),
    )


def run(args: argparse.Namespace) -> None:
    interrupt_on_termination()
    ended = join(args.invite, args.data, args.home, args.name, args.min_group, args.consent, say)
    if ended.status:
        raise failure(ended.status, ended.reason)
    say(ended.reason)
