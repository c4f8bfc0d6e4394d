"""Whatever is sent arrives the same, and any bytes give a message or a clean refusal."""

import os
import struct
from contextlib import suppress

import flwr.app
import msgpack
import numpy as np
import pytest
from flwr.app import ArrayRecord, ConfigRecord, MetricRecord, RecordDict
from hypothesis import given, settings
from hypothesis import strategies as st

from umbel.client.link import Session
from umbel.protocol import admission, letters, messages, wire
from umbel.protocol.errors import InputError, ProtocolError
from umbel.protocol.invite import Address, Invite
from umbel.protocol.letters import Letter
from umbel.protocol.wire import CHUNK, Assembler, Packet

INVITE = Invite(Address("example.org", 8443), bytes(32), b"s" * 16, b"t" * 16)

integers, floats = st.integers(-(2**63), 2**64 - 1), st.floats(allow_nan=False)
blobs = st.binary(max_size=8) | st.sampled_from([8191, 8192, 300_000]).map(os.urandom)
names = st.text(max_size=4)


def records(kind, *scalars):
    values = st.one_of(*scalars, *(st.lists(scalar, max_size=3) for scalar in scalars))
    return st.dictionaries(names, values, max_size=3).map(kind)


arrays = st.builds(np.ones, st.lists(st.integers(0, 30), max_size=3), st.sampled_from(["f4", "i8", "?"]))
contents = st.dictionaries(
    names,
    records(ConfigRecord, integers, floats, st.booleans(), st.text(), blobs)
    | records(MetricRecord, integers, floats)
    | st.lists(arrays, max_size=2).map(ArrayRecord),
    max_size=3,
).map(RecordDict)

anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 3)
    | floats
    | names
    | st.binary(max_size=4)
    | st.builds(msgpack.ExtType, st.integers(0, 2), st.binary(max_size=4)),
    lambda inner: (
        st.lists(inner, max_size=5) | st.dictionaries(names | st.binary(max_size=2), inner, max_size=3)
    ),
    max_leaves=10,
)
sorted_records = st.tuples(st.integers(0, 3), st.dictionaries(names, anything, max_size=2))
almost_letters = st.tuples(
    st.dictionaries(names, sorted_records | anything, max_size=2), st.none() | anything, names, names, floats
)


def carried(packet):
    assembler, chunks = Assembler(), list(packet.chunks())
    *early, last = [assembler.feed(chunk) for chunk in chunks]
    assert not any(early) and max(map(len, chunks)) <= CHUNK
    return last


@given(
    st.lists(st.sampled_from([0, 1, CHUNK - 25, CHUNK - 29, CHUNK, 2 * CHUNK + 1]), min_size=1, max_size=4)
)
def test_a_packet_survives_being_cut_up(sizes):
    packet = Packet(wire.REQUEST, 2**63, [os.urandom(size) for size in sizes], floor=7)
    arrived = carried(packet)
    assert arrived == packet and {type(part) for part in arrived.parts} == {bytes}


@given(contents)
def test_any_flower_content_arrives_the_same(content):
    sent = letters.pack(Letter(letters.records_of(content), None, "query.size", "7", 2.5))
    letter = letters.unpack(carried(Packet(wire.REQUEST, 1, sent)).parts)
    arrived = letters.content_of(letter.records, flwr.app)
    assert (letter.message_type, letter.group_id, letter.ttl) == ("query.size", "7", 2.5)
    assert [(name, type(each), dict(each)) for name, each in arrived.items()] == [
        (name, type(each), dict(each)) for name, each in content.items()
    ]


@settings(max_examples=300)
@given(st.binary() | (anything | almost_letters).map(msgpack.packb), st.lists(st.binary(), max_size=1))
def test_any_parts_give_flower_content_or_a_refusal(head, rest):
    with suppress(ProtocolError):
        assert isinstance(letters.content_of(letters.unpack([head, *rest]).records, flwr.app), RecordDict)


@st.composite
def damaged(draw):
    """Real packets of every kind, with bytes changed, cut off or added."""
    letter = Letter({"umbel": (0, messages.encode(messages.Stop(0, "done"), b"attempt"))})
    steps = admission.Challenge(b"\x09" * 32), admission.Welcome(1, 2, 3), admission.Farewell(2, "go")
    packet = draw(
        st.sampled_from([*map(admission.write, steps), Packet(wire.REQUEST, 1, letters.pack(letter))])
    )
    data = bytearray(next(packet.chunks()))
    for _ in range(draw(st.integers(0, 2))):
        start = draw(st.integers(0, len(data)))
        data[start : start + draw(st.integers(0, 2))] = draw(st.binary(max_size=2))
    return bytes(data)


@settings(max_examples=300)
@given(st.lists(st.binary() | damaged(), max_size=4), st.booleans())
def test_any_bytes_give_a_device_a_message_or_a_refusal(stream, admitted):
    session = Session(INVITE, "device", bytes(32), lambda letter, _: letter)
    if admitted:
        for step in admission.Challenge(b"\x09" * 32), admission.Welcome(1, 2, 3):
            list(session.receive(next(admission.write(step).chunks())))
    with suppress(ProtocolError):
        for message in stream:
            for answer in session.receive(message):
                assert Assembler().feed(answer).kind in (wire.JOIN, wire.REPLY)


def test_a_packet_over_the_limit_is_refused_from_its_first_bytes():
    with pytest.raises(ProtocolError, match="over the limit"):
        Assembler().feed(struct.pack("<BQQII", wire.REPLY, 1, 0, 1, messages.MAX_MESSAGE_BYTES + 1))


def test_a_message_over_the_limit_is_never_sent():
    with pytest.raises(InputError, match="257 MiB is over the limit: 256 MiB"):
        letters.pack(Letter({"big": (0, {"data": [bytes(1 << 20)] * 257})}))


def test_a_head_that_would_swell_in_memory_is_refused():
    def head(lists):
        return [msgpack.packb([{"record": (0, {"lists": [[]] * lists})}, None, "", "", 0.0])]

    assert letters.unpack(head(1000)).records
    with pytest.raises(ProtocolError):
        letters.unpack(head(1_000_000))


def test_an_unwanted_packet_is_not_stored_and_the_next_arrives():
    assembler = Assembler(wanted=lambda packet: packet.number == 2)
    for chunk in Packet(wire.REPLY, 1, [bytes(3 * CHUNK)]).chunks():
        assert assembler.feed(chunk) is None and assembler.held == 0
    assert assembler.feed(next(Packet(wire.REPLY, 2, [b"yes"]).chunks())).parts == [b"yes"]
