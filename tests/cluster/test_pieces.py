"""Vectors that travel in pieces, as long ones do on the link."""

from dataclasses import replace

import numpy as np
import pytest

from support.fleet import bench, cut_vectors
from umbel.client.cluster.learner import Learner
from umbel.protocol import codec, messages, primitives
from umbel.protocol.cluster import masks, ring
from umbel.protocol.cluster.messages import (
    MAX_PARTS,
    TRAIN,
    Ahead,
    Mix,
    Plan,
    Rest,
    Shape,
    UnmaskNext,
)
from umbel.protocol.errors import UmbelError
from umbel.protocol.messages import Refusal
from umbel.strategies.cluster.pieces import in_pieces


def contributors(run):
    return [entry["contributors"] for entry in run.journal.history]


@pytest.mark.parametrize("resident", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"share": "gradient", "mix_parameters_every": 2},
        {"combine": "set", "min_group": 1, "mix": "median"},
        {"targets_drawn_by": "centres", "min_group": 1, "mix": "trimmed_mean"},
        {"learning_rate": 3e4, "local_steps": 1},  # needs the wide ring
    ],
    ids=str,
)
def test_the_model_and_the_metrics_are_the_same_as_in_one_piece(monkeypatch, settings, resident):
    whole = bench(18, **settings).run()
    cut_vectors(monkeypatch)
    cut = bench(18, **settings).run(resident)
    assert not whole.sent(Rest | UnmaskNext | Ahead) and all(map(cut.sent, (Rest, UnmaskNext, Ahead)))
    assert np.array_equal(cut.strategy.weights, whole.strategy.weights)
    for ours, theirs in zip(cut.journal.history, whole.journal.history, strict=True):
        assert (ours.get("accuracy"), ours.get("loss")) == (theirs.get("accuracy"), theirs.get("loss"))


def test_the_parts_cover_any_vector_once_and_a_short_one_stays_whole():
    rng = np.random.default_rng(0)
    for words, fleet in zip(np.exp(rng.uniform(0, 17, 300)), rng.integers(3, 2000, 300), strict=True):
        shape = in_pieces(Shape(TRAIN, 1, int(fleet), 4, int(words)))
        parts = [shape.words_of(part) for part in range(shape.parts)]
        assert [0, *(part.stop for part in parts)] == [*(part.start for part in parts), shape.vector_words]
        assert shape.parts <= MAX_PARTS and shape.tail_words <= shape.vector_words
        assert words > 10_000 or (shape.parts, shape.tail_words) == (1, 0)


@pytest.mark.parametrize(("hop", "part"), [(Rest, None), (UnmaskNext, 3), (Mix, 0), (Mix, 3), (Mix, 7)])
def test_a_piece_that_is_lost_costs_one_cluster_one_round(monkeypatch, hop, part):
    cut_vectors(monkeypatch)
    run, lost = bench(24, rounds=4), []

    def fault(name, request):
        due = isinstance(request, hop) and getattr(request, "part", None) == part
        if due and len(run.journal.history) == 1 and not lost:
            lost.append(name)
            return True

    run.fault = fault
    assert contributors(run.run()) == [24, 18, 24, 24]
    assert run.journal.history[1]["sat_out"][lost[0]] == "it dropped out"
    assert all(0 < line.get("loss", 1) < 2 for line in run.journal.history)
    assert run.strategy.outcome["metrics"]["accuracy"] > 0.8


def test_a_device_that_lacks_a_part_of_its_result_sits_out_once(monkeypatch):
    cut_vectors(monkeypatch)
    lost = []
    run = bench(12, fault=lambda name, sent: isinstance(sent, Ahead) and not lost and not lost.append(name))
    assert contributors(run.run()) == [12, 9, 12]
    assert "did not reach it" in run.journal.history[1]["sat_out"][lost[0]]


def test_a_device_that_misses_a_round_gets_the_whole_of_its_next_result(monkeypatch):
    def fault(name, request):
        return name == "d04" and isinstance(request, Plan) and request.serial in (3, 4)

    whole = bench(12, rounds=5, fault=fault).run()
    cut_vectors(monkeypatch)
    cut = bench(12, rounds=5, fault=fault).run()
    assert contributors(cut) == [12, 9, 9, 12, 12]
    assert np.array_equal(cut.strategy.weights, whole.strategy.weights)


@pytest.mark.parametrize("protected", [True, False])
def test_tails_and_later_parts_are_masked(monkeypatch, protected):
    cut_vectors(monkeypatch)
    if not protected:
        monkeypatch.setattr(masks, "apply", lambda *_: None)
    run = bench(9, rounds=1).run()
    tails = [one.reply.vector for one in run.sent(Rest)]
    sums = [words for one in run.sent(UnmaskNext) for words in one.request.sums]
    for pieces in tails, sums:
        assert any(np.abs(ring.decode(words)).max() < 10 for words in pieces) != protected


@pytest.mark.parametrize("protected", [True, False])
def test_later_parts_and_those_sent_ahead_are_sealed(monkeypatch, protected):
    cut_vectors(monkeypatch)
    if not protected:
        monkeypatch.setattr(primitives, "encrypt", lambda key, nonce, data: bytes(data))
        monkeypatch.setattr(primitives, "decrypt", lambda key, nonce, data: data)
    results, take = [], Learner.take
    monkeypatch.setattr(
        Learner, "take", lambda self, *a: (results.append(a[0][:4].tobytes()), take(self, *a))
    )
    run = bench(9, rounds=2).run()
    ahead = b"".join(codec.pack(one.request) for one in run.sent(Ahead))
    assert any(result in ahead for result in results) != protected
    words = [np.frombuffer(one.reply.parcel.body, np.uint32, 6) for one in run.sent(UnmaskNext)]
    assert any(np.abs(ring.decode(one)).max() < 10 for one in words) != protected


def test_a_centre_takes_each_part_once_and_in_order(monkeypatch):
    cut_vectors(monkeypatch)
    refused = []

    def fault(name, request):
        def ask(message):
            fields = messages.encode(message, run.strategy._fleet.attempt)
            refused.append(isinstance(messages.decode(run.devices[name].handle(fields)), Refusal))

        if isinstance(request, UnmaskNext) and request.part == 2:
            for part in 1, 3, MAX_PARTS:
                ask(replace(request, part=part))
            ask(Mix(request.serial, 2, [], []))
        elif isinstance(request, Mix) and request.part == 1:
            ask(replace(request, part=0, heard=[]))

    run = bench(9, rounds=1, fault=fault)
    assert contributors(run.run()) == [9] and len(refused) == 15 and all(refused)


def test_parts_that_the_server_swaps_do_not_open(monkeypatch):
    cut_vectors(monkeypatch)

    def fault(name, request):
        if isinstance(request, Plan) and request.result:
            run.devices[name].role.state.ahead.reverse()

    run = bench(9, fault=fault)
    with pytest.raises(UmbelError, match="belongs to another step"):
        run.run()
