"""The `umbel` command with faults planted from outside, so that the product needs no hooks for tests.

deployment.join("pi", data, umbel=sabotaged("die reveal 2"))

die KIND N, stall KIND N    a device is killed, or frozen, when the Nth message of a kind arrives
die-writing FILE N          killed with the Nth version of a file half written
clock SECONDS               the wall clock is off
constant NAME N             a constant of protocol/messages.py, such as VERSION, differs
swap NAME SECRET            the server replaces a device's session key, and vouches for it with SECRET
without MODULE              importing it fails
"""

import itertools
import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path


def sabotaged(*faults):
    return sys.executable, "-P", __file__, ",".join(faults)


def _signal_at(number, kind, nth):
    from umbel.client.device import Device

    handle, seen = Device.handle, itertools.count(1)

    def handle_or_fail(device, request):
        if request["kind"] == kind and next(seen) == int(nth):
            print(f"Sabotaged at {kind}.", flush=True)
            os.kill(os.getpid(), number)
        return handle(device, request)

    Device.handle = handle_or_fail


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
