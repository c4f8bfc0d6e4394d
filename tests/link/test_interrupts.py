"""Ctrl-C may land anywhere in either end of the link, and what tidies up afterwards must cope."""

import inspect
import os
import sys
import threading
import traceback

from support.link import in_background, note
from umbel.client.link import Session
from umbel.client.link.line import Line
from umbel.protocol import letters, wire
from umbel.protocol.admission import Farewell


def filling(chunks):
    """Data whose note ends with a full chunk, so that one written twice would pass for the next."""
    letter = letters.Letter(
        {"note": (letters.CONFIG, {"x": bytes(chunks * wire.CHUNK)})}, None, "train", "", 1.0
    )
    *_, excess = wire.Packet(wire.REQUEST, 1, letters.pack(letter)).chunks()
    return os.urandom(chunks * wire.CHUNK - len(excess))


DATA = filling(2)


def on_the_link(frame):
    """Most of `ssl` is left out: interrupted, it can close a descriptor twice, and both ends share ours."""
    module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
    return module.startswith(("umbel.", "websockets.", "selectors")) or (module, name) == ("ssl", "write")


def interrupted_everywhere(action):
    """Runs `action` until it has been interrupted once at each call and return, which is where Python
    looks for signals. Yields after each interrupt."""
    places = set()

    def interrupt(frame, event, _):
        entered = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if (entered or event == "c_return") and on_the_link(frame):
            place = frame.f_code, frame.f_lasti, event
            if frame.f_code.co_name == "write":  # a greeting and a long message are written by the same lines
                place += tuple(line for _, line in traceback.walk_stack(frame))
            if place not in places:
                places.add(place)
                raise KeyboardInterrupt

    while True:
        sys.setprofile(interrupt)
        try:
            return action()
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        yield


def test_a_device_stops_wherever_it_is_interrupted(federation):
    grid, key, over, whole = federation.serve(), os.urandom(32), threading.Event(), set()

    def keep_asking():
        while not over.wait(0.001):
            for reply in grid.send_and_receive(
                [note(node, x=DATA) for node in grid.get_node_ids()], timeout=5
            ):
                if not reply.has_error():
                    whole.add(reply.content["note"]["x"] == DATA)

    def answer_once():
        def handle(letter, _):
            session.ended = Farewell(0, "One is enough.")
            return letter

        session = Session(federation.invite, "pi", key, handle)
        Line(session).run()

    asking = in_background(keep_asking)
    try:
        interrupts = len(list(interrupted_everywhere(answer_once)))
    finally:
        over.set()
        asking.result(60)
    assert interrupts > 200 and whole == {True}


def test_a_server_serves_on_wherever_it_is_interrupted(federation, caplog):
    """It still has to tell the operator's page, and a program may catch the interrupt and carry on."""
    grid, interrupts, whole = federation.serve(), 0, set()

    def handle(letter, _):
        whole.add(letter.records["note"][1]["x"] == DATA)
        return letter

    def round_trip():
        (reply,) = grid.send_and_receive([note(node, x=DATA)], timeout=60)
        assert reply.content["note"]["x"] == DATA

    node = federation.join("pi", handle)
    for _ in interrupted_everywhere(round_trip):
        interrupts += 1
        round_trip()
    assert interrupts > 100 and whole == {True} and not caplog.records
