"""The `umbel` command with faults planted from outside, so that the product needs no hooks for tests.

deployment.join("pi", data, umbel=sabotaged("die reveal 2"))

die KIND N, stall KIND N    a device is killed, or frozen, when the Nth message of a kind arrives
stop KIND N                 a device is told to stop in the middle of a finaliser
garble KIND N               from the Nth message of a kind on, a device answers with random bytes
slow KIND N SECONDS         from the Nth message of a kind on, a device takes so long over each
cut                         the server cuts even a short vector in three
idle SECONDS                the server's idle timeout is this short
note-keys FILE              the server notes each attempt's id, and the session keys shown in it
die-writing FILE N          killed with the Nth version of a file half written
clock SECONDS               the wall clock is off
constant NAME N             a constant of protocol/messages.py, such as VERSION, differs
swap NAME SECRET            the server replaces a device's session key, and vouches for it with SECRET
without MODULE              importing it fails
"""

import itertools
import math
import os
import signal
import sys
import time
import weakref
from dataclasses import replace
from functools import partial
from pathlib import Path


def sabotaged(*faults):
    return sys.executable, "-P", __file__, ",".join(faults)


def fresh_attempts(notes):
    """How many attempts `note-keys` saw. No session key may be in two of them."""
    lines = [line.split() for line in notes.read_text().splitlines()]
    assert len({key for *_, key in lines}) == len({(attempt, key) for attempt, _, key in lines})
    return len({attempt for attempt, *_ in lines})


def _on(kind, first, last, fault):
    """`fault` runs before the device handles those messages. What it returns goes into the reply."""
    from umbel.client.device import Device

    handle, seen = Device.handle, itertools.count(1)

    def handle_or_fail(device, request):
        changes = fault() if request["kind"] == kind and int(first) <= next(seen) <= float(last) else None
        return handle(device, request) | (changes or {})

    Device.handle = handle_or_fail


def _signal_at(number, kind, nth):
    def fault():
        print(f"Sabotaged at {kind}.", flush=True)
        os.kill(os.getpid(), number)

    _on(kind, nth, nth, fault)


def _stop_in_a_finaliser():
    weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)


def _idle(seconds):
    from umbel.server.link import grid

    grid.Limits = partial(grid.Limits, idle=float(seconds))


def _cut():
    from umbel.strategies.cluster import pieces

    pieces._LEAST_BYTES, pieces._LEAST_BYTES_A_DEVICE = 6000, 0


def _note_keys(path):
    from umbel.strategies.fleet import Fleet

    admit = Fleet._admit

    def admit_and_note(fleet, reply):
        if name := admit(fleet, reply):
            with open(path, "a") as notes:
                notes.write(f"{fleet.attempt.hex()} {name} {fleet.cards[name].session.hex()}\n")
        return name

    Fleet._admit = admit_and_note


def _die_writing(name, nth):
    rename, seen = Path.replace, itertools.count(1)

    def rename_or_die(draft, target):
        if Path(target).name == name and next(seen) == int(nth):
            os.truncate(draft, draft.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        return rename(draft, target)

    Path.replace = rename_or_die


def _clock(seconds):
    true_time = time.time
    time.time = lambda: true_time() + float(seconds)


def _constant(name, number):
    from umbel.protocol import messages

    assert hasattr(messages, name)
    setattr(messages, name, int(number))


def _swap(name, secret):
    from umbel.protocol.primitives import PrivateKey
    from umbel.protocol.streams import derive
    from umbel.strategies.fleet import Fleet

    admit = Fleet._admit

    def admit_and_swap(fleet, reply):
        if (admitted := admit(fleet, reply)) == name:
            card, key = fleet.cards[name], PrivateKey(os.urandom(32)).public
            tag = derive(derive(bytes.fromhex(secret), "card", fleet.attempt), name, card.lasting, key)
            fleet.cards[name] = replace(card, session=key, tag=tag)
        return admitted

    Fleet._admit = admit_and_swap


_FAULTS = {
    "die": lambda *where: _signal_at(signal.SIGKILL, *where),
    "stall": lambda *where: _signal_at(signal.SIGSTOP, *where),
    "stop": lambda kind, nth: _on(kind, nth, nth, _stop_in_a_finaliser),
    "garble": lambda kind, nth: _on(kind, nth, math.inf, lambda: {"head": os.urandom(64)}),
    "slow": lambda kind, nth, seconds: _on(kind, nth, math.inf, lambda: time.sleep(float(seconds))),
    "cut": _cut,
    "idle": _idle,
    "note-keys": _note_keys,
    "die-writing": _die_writing,
    "clock": _clock,
    "constant": _constant,
    "swap": _swap,
    "without": lambda module: sys.modules.update({module: None}),
}

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for fault, *arguments in map(str.split, sys.argv[1].split(",")):
        _FAULTS[fault](*arguments)

    from umbel.cli.main import main

    sys.exit(main(sys.argv[2:]))
