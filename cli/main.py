"""The entry point. Each command is a module with `configure(parser)` and `run(args)`, loaded when called."""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from importlib import import_module

from ..protocol.errors import InputError, UmbelError, suggest

COMMANDS = {
    "simulate": "Train a job on simulated devices, on this machine",
    "predict": "Score new rows with a trained model",
    "open": "Write a vertical model in the clear, with every party's consent",
    "audit": "Check what each role could infer from a short simulated run of a job",
    "export": "Turn a Keras model into a file that devices can train",
    "init": "Create a federation: a folder for the server and an invite for devices",
    "serve": "Run a job for real devices; the same command again resumes",
    "join": "Take part in a job from this device",
    "bundle": "Pack a device's parts for a Raspberry Pi",
    "phone": "Fetch what the phone page runs on, once, on the server",
    "invite": "Make another invite to a federation",
    "revoke": "Bar a device from a federation",
}


def main(argv: Sequence[str] | None = None, run: Callable[[list[str]], int] | None = None) -> int:
    # Umbel's arrays are small and its processes many, so BLAS's threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return (run or _run)(list(sys.argv[1:] if argv is None else argv))
    except UmbelError as error:
        return _fail(str(error), error.exit_status)
    except OSError as error:
        users_fault = isinstance(
            error,
            FileNotFoundError | FileExistsError | IsADirectoryError | NotADirectoryError | PermissionError,
        )
        return _fail(
            f"{error.filename}: {error.strerror}." if error.filename else str(error), 2 if users_fault else 1
        )
    except MemoryError:
        return _fail("This machine has too little memory for the job.", 1)
    except KeyboardInterrupt:
        return _fail("Interrupted.", 1)


def parser_for(command: str) -> argparse.ArgumentParser:
    module = import_module(f".{command}", __package__)
    parser = argparse.ArgumentParser(prog=f"umbel {command}", description=COMMANDS[command] + ".")
    module.configure(parser)
    parser.set_defaults(run=module.run)
    return parser


def _run(argv: list[str]) -> int:
    if not argv or argv[0] in ("-h", "--help"):
        print("usage: umbel COMMAND [--help] ...\n")
        print("Private federated learning. To see it work: umbel simulate\n")
        print("\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items()))
        return 0
    if argv[0] == "--version":
        print("umbel", import_module("importlib.metadata").version("umbel"))
        return 0
    if argv[0] not in COMMANDS:
        raise InputError(f"There is no command {argv[0]!r}. {suggest(argv[0], COMMANDS)}")
    args = parser_for(argv[0]).parse_args(argv[1:])
    return args.run(args) or 0


def say(text: str) -> None:
    """Print a line of a long-running command at once, also into a log."""
    print(_harmless(text), flush=True)


def interrupt_on_termination() -> None:
    """Have `systemctl stop` end the command as tidily as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _interrupt_again


def _interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that lands in a finaliser, and one sent from here at once."""
    if dropped.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(dropped)


def _fail(message: str, status: int) -> int:
    print("umbel:", _harmless(message), file=sys.stderr)
    return status


def _harmless(text: str) -> str:
    """A message can quote a peer or a file, which must not be able to steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)
