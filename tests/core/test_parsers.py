"""Any input gives a value or a clean refusal."""

import contextlib
import dataclasses

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from umbel.protocol import messages
from umbel.protocol.cluster import messages as cluster
from umbel.protocol.errors import InputError, ProtocolError
from umbel.protocol.job import STRATEGIES, job_table, parse_job
from umbel.server.job_file import load_job

plain = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=5)
    | st.binary(),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=20,
)


@given(
    st.sampled_from(sorted(messages._TYPES)),
    st.binary() | plain.map(msgpack.packb),
    st.lists(plain, max_size=2),
)
def test_any_message_decodes_or_is_refused(kind, head, blobs):
    with contextlib.suppress(ProtocolError):
        assert dataclasses.is_dataclass(messages.decode({"kind": kind, "head": head, "blobs": blobs}))


@given(st.integers(0, 3000), st.data())
def test_a_message_survives_the_trip_and_damage_is_caught_or_harmless(size, data):
    sent = cluster.Masked(np.arange(size, dtype=np.uint32), np.arange(4, dtype=np.uint64))
    fields = messages.encode(sent, b"attempt")
    assert np.array_equal(messages.decode(fields).vector, sent.vector)
    head = bytearray(fields["head"])
    head[data.draw(st.integers(0, min(len(head), 24) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(ProtocolError):
        assert isinstance(messages.decode(fields | {"head": bytes(head)}).vector, np.ndarray)


VALID = {
    "cluster": {"model": "m"},
    "vertical": {"model": "logistic", "parties": ["a", "b"], "label_party": "a", "label": "y", "id": "id"},
}


@pytest.mark.parametrize("strategy", STRATEGIES)
@given(data=st.data())
def test_any_setting_is_taken_or_refused(strategy, data):
    names = st.sampled_from([field.name for field in dataclasses.fields(STRATEGIES[strategy])])
    changes = data.draw(st.dictionaries(names | st.text(max_size=4), plain | st.integers(0, 20), max_size=2))
    with contextlib.suppress(InputError):
        job = parse_job(VALID[strategy] | changes)
        assert parse_job(job_table(job)) == job


def test_a_job_saved_by_notepad_reads_the_same(tmp_path):
    text = 'model = "m.tflite"\nrounds = 7\n\n[simulate]\ndata = "d.csv"\n'
    (tmp_path / "clean.toml").write_text(text)
    (tmp_path / "notepad.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "wide.toml").write_bytes(text.encode("utf-16"))
    assert load_job(tmp_path / "notepad.toml") == load_job(tmp_path / "clean.toml")
    assert load_job(tmp_path / "clean.toml").path("d.csv") == tmp_path / "d.csv"
    with pytest.raises(InputError, match="not UTF-8"):
        load_job(tmp_path / "wide.toml")
