"""`umbel open`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the run folder of a vertical simulation")
    parser.add_argument(
        "--consent",
        action="extend",
        nargs="+",
        default=[],
        metavar="PARTY",
        help="a party that agrees to it; every party must",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a .csv file, or an .npz file for a network"
    )


def run(args: Namespace) -> None:
    from ..server.simulation.vertical import open_model

    open_model(args.folder, args.consent, args.out)
    print(f"The opened model is in {args.out}.")
