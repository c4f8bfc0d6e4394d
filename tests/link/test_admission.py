"""Who gets in, and as whom."""

import datetime
import os
import socket
import ssl
import types
from dataclasses import replace

import pytest

from support.deployment import wait_until
from support.link import in_background, note
from umbel.protocol import admission, messages
from umbel.protocol.admission import Challenge, Farewell, Welcome
from umbel.protocol.errors import InputError
from umbel.protocol.invite import Address
from umbel.protocol.primitives import PrivateKey
from umbel.server.link import tls

KEY = b"k" * 32


def refusal(device):
    farewell = device.result(60)
    assert farewell.status == 2
    return farewell.reason


def try_to_join(federation, forge):
    puppet = federation.puppet()
    challenge = admission.read(Challenge, puppet.receive())
    puppet.send(*admission.write(forge(challenge)).chunks())
    return puppet.receive()


@pytest.mark.parametrize("part", ["secret", "ticket"])
def test_nobody_is_admitted_without_the_invite(federation, part):
    grid = federation.serve()
    guess = replace(federation.invite, **{part: os.urandom(16)})
    assert "does not know this invite" in refusal(federation.start("stranger", invite=guess))
    assert grid.get_node_ids() == [] and federation.home.devices() == {}


def test_the_public_half_of_an_invite_admits_nobody(federation):
    grid, real = federation.serve(), PrivateKey(federation.invite.admission_key).public
    guess = federation.invite.another()
    answer = try_to_join(
        federation, lambda c: replace(admission.answer(c, guess, "x", KEY, b""), invite=real)
    )
    assert "could not prove" in admission.read(Farewell, answer).reason
    assert grid.get_node_ids() == []


def test_no_device_can_speak_as_another(federation):
    grid = federation.serve()
    node, public = federation.join("bank", key=KEY), PrivateKey(KEY).public
    assert "already has the name 'bank'" in refusal(federation.start("bank"))

    def with_banks_public_key(challenge):
        return replace(admission.answer(challenge, federation.invite, "bank", b"m" * 32, b""), lasting=public)

    assert (
        "could not prove" in admission.read(Farewell, try_to_join(federation, with_banks_public_key)).reason
    )
    other = federation.join("shop")
    assert grid.vouches_for(node, "bank", public)
    assert not grid.vouches_for(other, "bank", public) and not grid.vouches_for(node, "shop", public)


def test_a_recorded_admission_does_not_work_twice(federation):
    federation.serve()
    recorded = []

    def honestly(challenge):
        recorded.append(admission.answer(challenge, federation.invite, "bank", KEY, b""))
        return recorded[0]

    assert admission.read(Welcome, try_to_join(federation, honestly)).node
    assert (
        "could not prove" in admission.read(Farewell, try_to_join(federation, lambda _: recorded[0])).reason
    )


def test_a_name_and_node_id_outlast_the_server(federation):
    grid = federation.serve()
    node = federation.join("bank", key=KEY)
    grid.close()
    grid = federation.serve()
    assert "already has the name" in refusal(federation.start("bank"))
    assert wait_until(grid.get_node_ids) == [node]


def test_of_two_processes_with_one_key_the_older_is_told_to_go(federation):
    grid = federation.serve()
    older = federation.start("pi", key=KEY)
    (node,) = wait_until(grid.get_node_ids)
    federation.start("pi", key=KEY)
    assert "Another process has joined" in refusal(older)
    assert [grid.get_node_ids(), grid.get_node_ids()] == [[], [node]]


def test_an_expired_invite_keeps_its_devices_and_admits_no_more(federation):
    grid = federation.serve()
    node = federation.join("early", key=KEY)
    federation.home.accept(federation.invite, seconds=1e-6)
    assert "has expired" in refusal(federation.start("late"))
    federation.home.accept(fresh := federation.invite.another())
    late = federation.join("late", invite=fresh)
    grid.close()
    grid = federation.serve()
    wait_until(lambda: set(grid.get_node_ids()) == {node, late})


def test_a_revoked_device_is_put_out_and_stays_out(federation):
    grid = federation.serve()
    stolen, other = federation.start("stolen", key=KEY), federation.join("other")
    wait_until(lambda: len(grid.get_node_ids()) == 2)
    federation.home.revoke("stolen")
    assert "revoked" in refusal(stolen)
    assert "revoked" in refusal(federation.start("renamed", key=KEY))
    assert "withdrawn" in refusal(federation.start("with a new key"))
    assert grid.get_node_ids() == [other]
    federation.home.accept(fresh := federation.invite.another())
    assert federation.join("stolen", invite=fresh)  # its replacement
    with pytest.raises(InputError, match="Did you mean 'other'"):
        federation.home.revoke("othre")


def test_a_wrong_certificate_fails_at_once(federation):
    federation.serve()
    elsewhere = replace(federation.invite, fingerprint=os.urandom(32))
    assert "certificate" in refusal(federation.start("pi", invite=elsewhere))
    assert federation.said == []


def test_a_port_that_does_not_speak_tls_fails_at_once(federation):
    with socket.create_server(("127.0.0.1", 0)) as web:
        device = federation.start(
            "pi", invite=replace(federation.invite, address=Address(*web.getsockname()))
        )
        with web.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            assert "not an Umbel server" in refusal(device)


def test_the_server_refuses_another_version(federation):
    federation.serve()
    puppet = federation.puppet()
    join = admission.answer(admission.read(Challenge, puppet.receive()), federation.invite, "pi", KEY, b"")
    puppet.send(*replace(admission.write(join), number=99).chunks())
    reason = admission.read(Farewell, puppet.receive()).reason
    assert f"server speaks version {messages.VERSION}" in reason and "device version 99" in reason


def test_the_limit_on_devices_is_named(federation):
    federation.serve(devices=1)
    federation.join("first")
    assert "limit of 1 devices" in refusal(federation.start("second"))


@pytest.mark.parametrize("years", [-10, 10])
def test_a_certificates_dates_do_not_matter(tmp_path, monkeypatch, years, request):
    """To a device whose clock is years off, a good certificate looks like one of these."""

    class Elsewhen(datetime.datetime):
        @classmethod
        def now(cls, zone):
            return datetime.datetime.now(zone) + datetime.timedelta(days=365 * years)

    monkeypatch.setattr(tls, "datetime", types.SimpleNamespace(**vars(datetime) | {"datetime": Elsewhen}))
    federation = request.getfixturevalue("federation")
    federation.serve()
    with pytest.raises(ssl.SSLCertVerificationError, match=r"expired|not yet valid"):
        shake_hands(federation, federation.home.certificate)
    assert federation.join("pi")


def shake_hands(federation, trusted):
    context, address = ssl.create_default_context(cafile=trusted), federation.address
    with socket.create_connection((address.host, address.port)) as plain:
        context.wrap_socket(plain, server_hostname=address.host).close()


def test_the_operators_certificate_serves_browsers_and_is_renewed_under_running_devices(federation, tmp_path):
    own = tmp_path / "chain.pem", tmp_path / "key.pem"

    def renew():
        for path, content in zip(own, tls.generate_certificate("127.0.0.1"), strict=True):
            path.write_bytes(content)

    renew()
    grid = federation.serve({"certificate": own})
    before = federation.join("before")
    shake_hands(federation, own[0])
    renew()
    shake_hands(federation, own[0])
    nodes = before, federation.join("after")
    replies = in_background(grid.send_and_receive, [note(node, x=1) for node in nodes]).result(60)
    assert [reply.content["note"]["x"] for reply in replies] == [1, 1]
