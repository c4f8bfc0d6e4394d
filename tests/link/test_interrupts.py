"""Ctrl-C may land anywhere in either end of the link, and what tidies up afterwards must cope."""

import inspect
import os
import sys
import threading

from support.link import echo, in_background, note
from umbel.client.link import Session
from umbel.client.link.line import Line
from umbel.protocol.admission import Farewell


def interrupted_everywhere(action):
    """Runs `action` until it has been interrupted once at each call and return, which is where Python
    looks for signals. Yields after each interrupt."""
    places = set()

    def interrupt(frame, event, _):
        place = frame.f_code, frame.f_lasti, event
        entered = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if (entered or event == "c_return") and place not in places:
            if frame.f_globals["__name__"].startswith(("umbel.", "websockets.", "selectors", "ssl")):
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
    grid, key, over = federation.serve(), os.urandom(32), threading.Event()

    def keep_asking():
        while not over.wait(0.001):
            grid.send_and_receive([note(node, x=1) for node in grid.get_node_ids()], timeout=0.02)

    def answer_once():
        def handle(letter, _):
            session.ended = Farewell(0, "One is enough.")
            return letter

        session = Session(federation.invite, "pi", key, handle)
        Line(session).run()

    asking = in_background(keep_asking)
    try:
        assert len(list(interrupted_everywhere(answer_once))) > 300
    finally:
        over.set()
        asking.result(60)


def test_a_server_serves_on_wherever_it_is_interrupted(federation, caplog):
    """It still has to tell the operator's page, and a program may catch the interrupt and carry on."""
    grid, data = federation.serve(), os.urandom(100_000)
    node = federation.join("pi", echo)

    def round_trip():
        (reply,) = grid.send_and_receive([note(node, x=data)], timeout=20)
        assert reply.content["note"]["x"] == data

    interrupts = 0
    for _ in interrupted_everywhere(round_trip):
        interrupts += 1
        round_trip()
    assert interrupts > 100 and not caplog.records
