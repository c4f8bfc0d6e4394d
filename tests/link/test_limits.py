"""A slow, silent or malformed peer costs the others at most one deadline, and the server bounded memory."""

import socket
import tracemalloc

import msgpack
import pytest

from support.deployment import wait_until
from support.link import note
from umbel.protocol import letters, wire
from umbel.protocol.errors import InputError
from umbel.protocol.letters import Letter
from umbel.protocol.messages import VERSION
from umbel.protocol.wire import Packet
from umbel.server.link import LinkGrid
from umbel.server.link.port import check_room_for


def still_serves(federation):
    (reply,) = federation.grid.send_and_receive([note(federation.join("honest"), x=1)])
    return reply.content["note"]["x"] == 1


def connect(federation):
    return federation.enter_context(socket.create_connection(("127.0.0.1", federation.address.port), 60))


def test_a_connection_that_says_nothing_is_closed(federation):
    federation.serve(stranger_seconds=0.2)
    assert connect(federation).recv(1) == b""


def test_idle_connections_give_way_to_devices(federation):
    federation.serve(strangers=4, stranger_seconds=600)
    idle = [connect(federation) for _ in range(8)]
    assert still_serves(federation) and idle[0].recv(1) == b""


@pytest.mark.parametrize(
    "message",
    [
        b"nonsense",
        next(Packet(wire.JOIN, VERSION, [b"\xc1"]).chunks()),
        next(Packet(wire.REPLY, 1, [b""]).chunks()),
        next(Packet(wire.JOIN, 1, [bytes(10_000)]).chunks()),
        bytes(100_000),
    ],
    ids=["no packet", "no join", "out of turn", "long join", "long message"],
)
def test_a_stranger_that_sends_anything_but_a_short_join_is_closed(federation, message, caplog):
    federation.serve(stranger_seconds=600)
    puppet = federation.puppet()
    puppet.receive()
    puppet.channel.streams.append(iter([message]))
    assert puppet.receive() is None
    assert still_serves(federation) and not caplog.records


@pytest.mark.parametrize("head", [b"\xc1", msgpack.packb([{"r": (1, {"x": "text"})}, None, "", "", 0.0])])
def test_a_malformed_reply_becomes_an_error(federation, head):
    grid, puppet = federation.serve({"streaming": True}), federation.puppet()
    replies = grid.send_and_receive([note(puppet.enter("puppet"), x=1)])
    puppet.send(*Packet(wire.REPLY, puppet.receive().number, [head]).chunks())
    assert [reply.has_error() for reply in replies] == [True] and still_serves(federation)


def test_a_peer_that_does_not_read_holds_up_nobody_and_keeps_little_in_memory(federation):
    grid = federation.serve(idle=600)
    deaf, honest = federation.puppet().enter("deaf"), federation.join("honest")
    tracemalloc.start()
    try:
        for _ in range(10):
            assert grid.send_and_receive([note(deaf, x=bytes(10 << 20))], timeout=0.02) == []
        assert len(grid.send_and_receive([note(honest, x=1)])) == 1
        assert tracemalloc.get_traced_memory()[0] < 15 << 20  # the one message that it has begun to take
    finally:
        tracemalloc.stop()


def test_a_node_far_behind_is_sent_no_more(federation):
    grid = federation.serve(requests=3)
    node = federation.puppet().enter("silent")
    (reply,) = grid.pull_messages(grid.push_messages([note(node, x=x) for x in range(4)]))
    assert "3 messages behind" in reply.error.reason


@pytest.mark.parametrize("finished", [False, True])
def test_replies_that_outgrow_the_servers_memory_are_dropped(federation, finished):
    grid, puppet = federation.serve(reply_bytes=1 << 20), federation.puppet()
    ids = grid.push_messages([note(puppet.enter("greedy"), x=1)])
    parts = letters.pack(Letter({"note": (0, {"x": bytes(4 << 20)})}))
    puppet.send(
        *list(Packet(wire.REPLY, puppet.receive().number, parts).chunks())[: None if finished else -1]
    )
    wait_until(lambda: federation.said)
    (reply,) = grid.pull_messages(ids)
    assert "no room" in reply.error.reason and still_serves(federation)


def test_a_fleet_that_needs_more_files_than_the_process_may_open_is_refused(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (1024, 4096))
    check_room_for(3000)
    with pytest.raises(InputError, match="may open 4,096 files"):
        check_room_for(4000)


def test_a_port_in_use_is_named(federation):
    federation.serve()
    with pytest.raises(InputError, match=f"Cannot listen on {federation.address}: Address already in use"):
        LinkGrid(federation.home)
