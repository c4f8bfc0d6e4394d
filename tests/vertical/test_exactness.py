"""The saved shares add up, bit for bit, to what one process gets with plain integers."""

import numpy as np
import pytest
from vertical.harness import Federation, make_columns, train
from vertical.reference import Reference

from umbel.protocol.vertical import sweep
from umbel.server.simulation.grid import LocalGrid
from umbel.strategies.vertical import parties

OUTPUTS = ["logistic", "linear", "poisson", "softmax"]
SHORT = {"epochs": 3, "batch_size": 32}
NETWORK = {"model": "mlp", "hidden": [6, 5]}
MODELS = pytest.mark.parametrize("model", [{}, NETWORK], ids=["logistic", "network"])


def assert_exact(federation):
    reference, saved = Reference(federation), federation.weights()
    for ours, expected, start in zip(
        saved, reference.after[federation.outcome["best_epoch"]], reference.after[0], strict=True
    ):
        np.testing.assert_array_equal(ours, expected)
        assert (ours != start).mean() > 0.5
    return reference


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("rate", [None, 0.05])
def test_every_linear_model(output, rate):
    assert_exact(train(make_columns(output), model=output, learning_rate=rate, **SHORT))


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_every_network(output, activation):
    assert_exact(train(make_columns(output), output=output, activation=activation, **NETWORK, **SHORT))


@pytest.mark.parametrize("hidden", [[1], [4], [5, 1, 3]])
def test_other_depths(hidden):
    assert_exact(train(make_columns(), model="mlp", hidden=hidden, activation="tanh", **SHORT))


@MODELS
@pytest.mark.parametrize("widths", [(0, 4), (2, 1, 3), (0, 2, 3), (2, 1, 3, 1, 2), (0, 1, 3, 1, 2)], ids=str)
def test_any_number_of_parties_and_a_label_party_without_features(model, widths):
    assert_exact(train(make_columns(widths=widths), **model, **SHORT))


@MODELS
def test_the_label_party_need_not_come_first(model):
    assert_exact(train(dict(reversed(make_columns(widths=(2, 3, 2)).items())), **model, **SHORT))


@MODELS
@pytest.mark.parametrize("widths", [(3, 4), (0, 2, 3)], ids=str)
def test_weight_decay(model, widths):
    assert_exact(train(make_columns(widths=widths), l2=0.05, **model, **SHORT))


@MODELS
def test_reused_batches_are_exact_and_their_columns_travel_once(model):
    columns, settings = make_columns(widths=(150, 150)), model | SHORT | {"epochs": 5, "learning_rate": 0.1}
    federation = train(columns, reshuffle_every=3, **settings)
    assert_exact(federation)
    table = 160 * 300 * 8
    sent = np.diff([0, *(entry["bytes_up"] for entry in federation.history)])
    assert (sent > table).tolist() == [True, False, False, True, False]


@MODELS
def test_early_stopping_keeps_the_best_epoch(model):
    columns = make_columns(widths=(30, 30), strength=0.5)
    federation = train(columns, epochs=50, patience=2, batch_size=32, learning_rate=0.2, **model)
    losses = [entry["loss"] for entry in federation.history]
    assert np.argmin(losses) + 1 == federation.outcome["best_epoch"] == len(losses) - 2 < 48
    assert federation.outcome["metrics"]["loss"] == min(losses)
    assert_exact(federation)


@MODELS
@pytest.mark.parametrize("overlaps", [False, True], ids=["in turn", "overlapping"])
@pytest.mark.parametrize("cells", [1, 800])
def test_many_windows_on_either_kind_of_grid(monkeypatch, model, overlaps, cells):
    monkeypatch.setattr(parties, "_NEAR_SECONDS", 0)
    monkeypatch.setattr(sweep, "_DISTANT_CELLS", cells)
    monkeypatch.setattr(sweep, "_WINDOW_CELLS", 4 * cells)
    monkeypatch.setattr(sweep, "_FORWARD_CELLS", cells)
    monkeypatch.setattr(sweep, "_SCORED_CELLS", 100)
    if overlaps:
        in_turn = LocalGrid.send_and_receive
        monkeypatch.setattr(LocalGrid, "send_and_receive", lambda *a, **k: iter(in_turn(*a, **k)))
    columns = make_columns(rows=700, widths=(2, 3, 2))
    settings = model | SHORT | {"reshuffle_every": 2, "validation": 0.4}
    reference = assert_exact(Federation(columns, settings, record=True).run())
    assert reference.sweeps[3].distant == overlaps


@MODELS
def test_parties_that_are_rebuilt_for_every_message(model):
    settings = model | SHORT | {"l2": 0.01, "reshuffle_every": 2}
    assert_exact(Federation(make_columns(rows=100, widths=(2, 3, 2)), settings, resident=False).run())


def test_without_validation_every_row_trains():
    assert len(assert_exact(train(make_columns(), validation=0.0, **SHORT)).training) == 200


def test_still_exact_after_100_000_steps():
    columns = make_columns(rows=20_000, widths=(0, 3))
    federation = train(columns, epochs=100, batch_size=16, learning_rate=0.05)
    assert federation.outcome["steps"] == 100_000
    assert_exact(federation)


@pytest.mark.parametrize(("model", "trips"), [({}, 1), (NETWORK, 5)], ids=["logistic", "network"])
def test_round_trips_a_step(model, trips):
    few, many = (
        train(make_columns(rows=rows), epochs=1, batch_size=16, **model).outcome for rows in (200, 600)
    )
    assert many["round_trips"] - few["round_trips"] == trips * (many["steps"] - few["steps"]) > 0
