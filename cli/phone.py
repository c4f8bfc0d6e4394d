"""umbel phone: fetch what the phone page runs on."""

import argparse

from ..edge.phone import fetch


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Run it once on the server, as the user who runs `umbel serve`. It needs npm, and keeps the files "
        "under $XDG_CACHE_HOME/umbel, by default ~/.cache/umbel."
    )


def run(_: argparse.Namespace) -> None:
    folder = fetch()
    size = sum(path.stat().st_size for path in folder.rglob("*.gz"))
    print(
        f"The phone page's runtime is in {folder} ({size / 1e6:.1f} MB).\n"
        "While `umbel serve` runs, a phone joins by scanning the invite's QR code."
    )
