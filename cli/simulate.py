"""`umbel simulate`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..protocol.memory import keep_freed_memory


def add_job(parser: ArgumentParser) -> None:
    parser.add_argument("job", nargs="?", type=Path, metavar="JOB", help="a TOML file; without one, a demo")
    parser.add_argument("--demo", choices=["cluster", "vertical"], help="default: cluster, on digits")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting of the job"
    )


def configure(parser: ArgumentParser) -> None:
    add_job(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run folder; default: a new one in runs/")
    parser.add_argument(
        "--engine",
        choices=["local", "ray"],
        default="local",
        help="ray: Flower's simulation engine, on the cluster that RAY_ADDRESS names or else on this machine",
    )


def run(args: Namespace) -> None:
    from ..server import simulate
    from ..server.progress import conclusion

    keep_freed_memory()
    done = simulate(args.job, demo=args.demo, out=args.out, set=args.set, engine=args.engine)
    print(conclusion(done.result, done.folder))
