import textwrap
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from umbel.client.join import read_invite
from umbel.protocol.errors import InputError
from umbel.protocol.invite import Address, Invite

INVITE = Invite(Address("example.org", 8443), bytes(range(32)), b"s" * 16, b"t" * 16)


@pytest.mark.parametrize("address", ["fl.example.org:8443", "192.168.1.20:1", "[::1]:65535"])
def test_an_invite_reads_the_same_as_code_url_and_wrapped_mail(address):
    invite = Invite.first(Address.parse(address), bytes(32))
    for text in invite.code, invite.url, f'"{invite.code}"', "\r\n  ".join(textwrap.wrap(invite.code, 40)):
        assert read_invite(text) == invite
    assert invite.url == f"https://{address}/#{invite.code}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_invite_file_reads_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "invite").write_text(INVITE.code + "\r\n\r\n", encoding)
    assert read_invite(tmp_path / "invite") == INVITE


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (INVITE.code[:-5], "cut short or mistyped"),
        (INVITE.code[:30] + "x" + INVITE.code[31:], "cut short or mistyped"),
        (INVITE.code.replace("umbel1", "umbel2"), "Upgrade Umbel"),
        ("hello", "not an invite"),
        ("nowhere/invite.txt", "no file nowhere/invite.txt"),
    ],
)
def test_a_bad_invite_is_refused_without_being_quoted(text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read_invite(text)
    assert INVITE.code[50:60] not in str(refusal.value)


@given(st.text() | st.text("Ab_-0", max_size=120).map("umbel1-".__add__))
def test_any_text_gives_an_invite_or_a_refusal(text):
    with suppress(InputError):
        assert isinstance(Invite.parse(text), Invite)


@pytest.mark.parametrize(
    "text", ["example.org", "8443", ":8443", "a:0", "a:70000", "a b:1", "a:1/x", "::1:80"]
)
def test_an_address_needs_a_host_and_a_port(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        Address.parse(text)


def test_another_invite_shares_the_fleet_secret_and_not_the_admission_key():
    another = INVITE.another()
    assert another.fleet_secret == INVITE.fleet_secret and another.admission_key != INVITE.admission_key
    assert "sss" not in repr(INVITE) and "ttt" not in repr(INVITE)
