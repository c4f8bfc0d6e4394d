"""umbel serve: run a job for real devices."""

import argparse
from pathlib import Path

from ..protocol.errors import InputError
from ..protocol.invite import Address
from ..protocol.memory import keep_freed_memory
from .main import interrupt_on_termination, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", type=Path, help="the job's TOML file")
    parser.add_argument(
        "--home", metavar="DIR", type=Path, required=True, help="DIR/server from `umbel init`"
    )
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="the run folder")
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="change a setting")
    parser.add_argument(
        "--listen", metavar="HOST:PORT", help="where to listen (default: the invite's port, every interface)"
    )
    parser.add_argument("--certificate", metavar="FILE", type=Path, help="your own PEM chain, for browsers")
    parser.add_argument("--key", metavar="FILE", type=Path, help="its private key")


def run(args: argparse.Namespace) -> None:
    from ..edge.phone import NO_RUNTIME, PhonePages, runtime_folder
    from ..server.job_file import load_job
    from ..server.serve import serve

    if (args.certificate is None) != (args.key is None):
        raise InputError("--certificate and --key go together.")
    interrupt_on_termination()
    keep_freed_memory()
    job_file = load_job(args.job, overrides=args.set)
    if job_file.job.strategy == "cluster" and not runtime_folder().exists():
        say(NO_RUNTIME)
    serve(
        job_file,
        args.home,
        args.out,
        listen=Address.parse(args.listen) if args.listen else None,
        certificate=(args.certificate, args.key) if args.key else None,
        routes=lambda *_: [PhonePages()],
    )
