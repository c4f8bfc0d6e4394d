"""`umbel audit`"""

from argparse import ArgumentParser, Namespace

from .simulate import add_job


def configure(parser: ArgumentParser) -> None:
    add_job(parser)


def run(args: Namespace) -> int:
    from ..server import audit
    from ..server.simulation.audit.report import report
    from .main import say

    done = audit(args.job, demo=args.demo, set=args.set)
    say(report(done))
    return 1 if done.leaks else 0
