"""umbel bundle: the device's parts, as an archive for a Raspberry Pi."""

import argparse
import shlex
from pathlib import Path

from ..edge.bundle.targets import TARGETS


def configure(parser: argparse.ArgumentParser) -> None:
    systems = "; ".join(f"{target.name} for {target.system}" for target in TARGETS.values())
    parser.add_argument("--target", choices=TARGETS, type=str.lower, required=True, help=systems)
    parser.add_argument("--out", metavar="FILE.tar.gz", type=Path, required=True, help="the archive to write")


def run(args: argparse.Namespace) -> None:
    from ..edge.bundle import build

    target = build(args.target, args.out)
    print(
        f"Wrote {args.out} ({args.out.stat().st_size / 1e6:.1f} MB), for {target.system}.\n"
        "Copy it and the invite to the Pi, and there run:\n\n"
        f"  tar -xf {shlex.quote('./' + args.out.name)} && "
        f"sudo umbel-{target.name}/install.sh invite.txt --data FILE"
    )
