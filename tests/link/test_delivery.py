"""Replies reach the right request, once, whatever the network does."""

import os
import ssl
import threading
import time
from dataclasses import replace

import pytest
from websockets.sync.client import connect

from support.deployment import wait_until
from support.link import echo, in_background, note
from umbel.client.link import Session
from umbel.protocol import letters, wire
from umbel.protocol.letters import Letter
from umbel.protocol.wire import Packet


class Slow:
    """A device that works until it is released."""

    def __init__(self):
        self.began, self.released, self.handled = threading.Event(), threading.Event(), []

    def __call__(self, letter, _):
        self.handled.append(letter.records["note"][1]["x"])
        self.began.set()
        assert self.released.wait(120)
        return letter


def values(replies):
    return [reply.content["note"]["x"] for reply in replies]


def reply_to(number, x):
    return Packet(wire.REPLY, number, letters.pack(Letter({"note": (0, {"x": x})}))).chunks()


def behind_proxy(federation, handler):
    proxy = federation.proxy()
    return proxy, federation.join("pi", handler, invite=replace(federation.invite, address=proxy.address))


@pytest.mark.parametrize("size", [0, 16384 - 60, 1 << 20, 30 << 20])
def test_messages_of_any_size_go_and_come_back(federation, size):
    grid, data = federation.serve(), os.urandom(size)
    sent = [note(federation.join(name), x=data) for name in "ab"]
    replies = grid.send_and_receive(sent)
    assert values(replies) == [data, data]
    assert {(r.metadata.src_node_id, r.metadata.reply_to_message_id) for r in replies} == {
        (message.metadata.dst_node_id, message.metadata.message_id) for message in sent
    }


def test_a_device_may_start_before_the_server(federation):
    device = federation.start("early")
    with federation.serve() as grid:
        (node,) = wait_until(grid.get_node_ids)
        assert values(grid.send_and_receive([note(node, x=1)])) == [1]
    assert device.result(60).status == 0


def test_replies_stream_in_as_they_arrive(federation):
    grid, slow = federation.serve({"streaming": True}), Slow()
    nodes = federation.join("slow", slow), federation.join("quick")
    replies = grid.send_and_receive([note(nodes[0], x="slow"), note(nodes[1], x="quick")])
    assert values([next(replies)]) == ["quick"]
    slow.released.set()
    assert values(replies) == ["slow"]


def test_work_that_outlasts_the_idle_timeout_still_arrives(federation):
    grid = federation.serve(idle=1, grace=60)
    proxy, node = behind_proxy(federation, lambda letter, _: time.sleep(2.5) or letter)
    assert values(grid.send_and_receive([note(node, x=1)])) == [1]
    assert proxy.connections == 1


@pytest.mark.parametrize("fault", ["cut", "mute"])
def test_a_reconnect_during_work_loses_nothing_and_repeats_nothing(federation, fault):
    grid, slow = federation.serve(idle=1, grace=60), Slow()
    proxy, node = behind_proxy(federation, slow)
    ids = grid.push_messages([note(node, x=1), note(node, x=2)])
    assert slow.began.wait(60)
    getattr(proxy, fault)()
    wait_until(lambda: proxy.connections > 1 and grid.get_node_ids() == [node])
    slow.released.set()
    assert values(grid.send_and_receive([note(node, x=3)])) == [3]
    assert values(grid.pull_messages(ids)) == [1, 2] and slow.handled == [1, 2, 3]


def test_a_reply_lost_on_the_way_is_sent_again(federation):
    grid, slow = federation.serve({"streaming": True}, idle=1, grace=60), Slow()
    proxy, node = behind_proxy(federation, slow)
    replies = grid.send_and_receive([note(node, x=1)])
    assert slow.began.wait(60)
    proxy.mute()
    slow.released.set()
    assert values(replies) == [1] and slow.handled == [1]


@pytest.mark.parametrize("fault", ["cut", "mute"])
def test_a_node_that_is_gone_gives_an_error_with_no_deadline(federation, fault):
    grid = federation.serve(idle=1, grace=0.2)
    proxy, node = behind_proxy(federation, echo)
    proxy.refusing = True
    getattr(proxy, fault)()
    replies = grid.send_and_receive([note(node, x=1), note(12345, x=1)])
    assert [reply.has_error() for reply in replies] == [True, True] and grid.get_node_ids() == []


def test_a_restart_fails_the_old_processs_requests_at_once(federation):
    grid, slow, key = federation.serve({"streaming": True}, grace=600), Slow(), os.urandom(32)
    node = federation.join("pi", slow, key=key)
    replies = grid.send_and_receive([note(node, x=1)])
    assert slow.began.wait(60)
    federation.start("pi", key=key)
    assert [reply.has_error() for reply in replies] == [True]
    assert values(grid.send_and_receive([note(node, x=2)])) == [2]
    slow.released.set()


def test_a_late_reply_is_not_taken_for_the_next(federation):
    grid, slow = federation.serve(), Slow()
    node = federation.join("pi", slow)
    assert grid.send_and_receive([note(node, x="old")], timeout=0.1) == []
    slow.released.set()
    assert values(grid.send_and_receive([note(node, x="new")])) == ["new"]
    assert slow.handled == ["old", "new"]


def test_work_for_a_server_that_died_is_not_given_to_its_successor(federation):
    grid, slow = federation.serve(), Slow()
    node = federation.join("pi", slow)
    grid.push_messages([note(node, x="old"), note(node, x="never begun")])
    assert slow.began.wait(60)
    grid.close()
    grid = federation.serve({"streaming": True})
    wait_until(grid.get_node_ids)
    replies = grid.send_and_receive([note(node, x="new")])
    slow.released.set()
    assert values(replies) == ["new"]


def test_reordered_repeated_and_borrowed_replies_match_only_their_own_request(federation):
    grid, puppet, slow = federation.serve({"streaming": True}), federation.puppet(), Slow()
    node, other = puppet.enter("puppet"), federation.join("other", slow)
    sent = [note(node, x=0), note(node, x=0), note(other, x="other's own")]
    replies = grid.send_and_receive(sent)
    first, second, others = (int(message.metadata.message_id) for message in sent)
    for number, x in (others, "borrowed"), (second, "second"), (second, "again"), (first, "first"):
        puppet.send(*reply_to(number, x))
    arrived = [next(replies), next(replies)]
    slow.released.set()
    assert {int(r.metadata.reply_to_message_id): r.content["note"]["x"] for r in [*arrived, *replies]} == {
        first: "first",
        second: "second",
        others: "other's own",
    }


def test_a_device_finishes_what_it_was_sent_before_it_is_dismissed(federation):
    slow = Slow()
    with federation.serve() as grid:
        device = federation.start("pi", slow)
        (node,) = wait_until(grid.get_node_ids)
        grid.push_messages([note(node, x=1), note(node, x="the final model")])
        assert slow.began.wait(60)
    slow.released.set()
    assert device.result(60).status == 0 and slow.handled == [1, "the final model"]


def test_a_session_runs_on_someone_elses_websocket_as_in_a_browser(federation):
    """Browsers cut long messages into fragments of their own."""
    grid, data = federation.serve({"streaming": True}), os.urandom(1 << 20)
    session = Session(federation.invite, "phone", os.urandom(32), echo)

    def page():
        trust = ssl.create_default_context(cafile=federation.home.certificate)
        with connect(f"wss://{federation.address}{wire.PATH}", ssl=trust, proxy=None) as socket:
            while not session.ended:
                for message in session.receive(socket.recv()):
                    socket.send([message[:10], message[10:100_000], message[100_000:]])
        return session.ended

    phone = in_background(page)
    (node,) = wait_until(grid.get_node_ids)
    assert values(grid.send_and_receive([note(node, x=data)])) == [data]
    grid.dismiss()
    assert phone.result(60).status == 0
