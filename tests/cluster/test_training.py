"""Whole runs: each alternative of the protocol, and what it computes."""

import numpy as np
import pytest

from support.fleet import bench, blobs, examples
from umbel.client.cluster.learner import Learner
from umbel.edge import Trainer
from umbel.protocol.cluster.messages import TRAIN, Plan


def accuracy(run):
    x, y = blobs(1000, seed=99)
    return Trainer(run.model).evaluate(run.strategy.weights, x, y.astype(np.int32)).accuracy


@pytest.mark.parametrize(
    ("devices", "settings"),
    [
        (12, {}),
        (3, {"min_group": 1}),
        (4, {"min_group": 1, "targets_drawn_by": "centres"}),
        (12, {"share": "gradient", "rounds": 60, "learning_rate": 0.3}),
        (9, {"share": "gradient", "rounds": 60, "optimizer": "adam", "learning_rate": 0.03}),
        (9, {"optimizer": "momentum"}),
        (9, {"combine": "set", "min_group": 1, "mix": "median"}),
        (9, {"combine": "set", "min_group": 1, "mix": "trimmed_mean", "share": "gradient", "rounds": 100}),
        (15, {"mix": "median"}),
        (18, {"mix": "trimmed_mean", "targets_drawn_by": "centres"}),
        (18, {"clusters": "kept", "centres": "kept"}),
        (18, {"centres": "kept", "targets": 2}),
    ],
    ids=str,
)
def test_every_alternative_learns(devices, settings):
    run = bench(devices, **{"rounds": 5} | settings).run()
    assert accuracy(run) > 0.85
    assert all(entry["contributors"] == devices for entry in run.journal.history)
    assert run.strategy.outcome["metrics"]["accuracy"] > 0.85
    for picture, before in zip(run.journal.pictures[1:], run.journal.pictures, strict=False):
        last = {cluster["centre"]: cluster["targets"] for cluster in before}
        assert len(picture) >= 3
        for cluster in picture:
            assert cluster["centre"] in cluster["members"] and cluster["targets"]
            assert not set(cluster["targets"]) & set(last.get(cluster["centre"], ()))


@pytest.fixture
def spied(monkeypatch):
    """Each learner's contributions and results, in the clear."""
    seen = {"gave": {}, "took": {}}
    contribute, take = Learner.contribute, Learner.take

    def spy_contribute(self, *arguments):
        vector, score = contribute(self, *arguments)
        seen["gave"][self, self.copy.round] = vector.copy()
        return vector, score

    def spy_take(self, result, parameters):
        seen["took"][self, self.copy.round] = result.copy()
        take(self, result, parameters)

    monkeypatch.setattr(Learner, "contribute", spy_contribute)
    monkeypatch.setattr(Learner, "take", spy_take)
    return seen


@pytest.mark.parametrize("missing", [(), ("d00",), ("d03", "d11", "d12")])
def test_a_result_is_the_mean_over_the_whole_pods_that_a_centre_heard(spied, missing):
    def fault(name, request):
        return name in missing and isinstance(request, Plan) and request.shape.task == TRAIN

    run = bench(31, rounds=1, fault=fault).run()
    learner = {name: device.role.learner for name, device in run.devices.items()}
    (picture,) = run.journal.pictures
    pods = [{card.name for card in pod} for one in run.sent(Plan) for pod in one.request.pods]
    left_out = set().union(*(pod for pod in pods if pod & set(missing)))
    assert {name for cluster in picture for name in cluster["contributors"]} == set(learner) - left_out
    results = []
    for cluster in picture:
        heard = [other for other in picture if other is cluster or cluster["centre"] in other["targets"]]
        mean = np.mean([spied["gave"][learner[n], 1] for one in heard for n in one["contributors"]], axis=0)
        for name in cluster["members"]:
            results.append(spied["took"][learner[name], 0 if name in missing else 1])
            np.testing.assert_allclose(results[-1], mean, atol=2e-6)
    np.testing.assert_allclose(run.strategy.weights, np.mean(results, axis=0), atol=2e-6)


def test_a_devices_step_is_scaled_by_its_share_of_the_rows(spied):
    run = bench([examples(*blobs(rows, rows)) for rows in [20] * 8 + [65]], rounds=1, local_steps=2).run()
    for name, scale in ("d00", 20 / 25), ("d08", 65 / 25):
        twin = run.devices[name].role
        rng = np.random.default_rng(int.from_bytes(twin.seat.profile.secret(TRAIN, 1)))
        start, given = run.model.initial, spied["gave"][twin.learner, 1]
        unscaled, _ = Learner(run.job, run.model, twin.learner.trainer, None).contribute(
            twin.rows, 1, True, rng
        )
        np.testing.assert_allclose(given - start, scale * (unscaled - start), atol=1e-6)


@pytest.mark.parametrize("share", ["parameters", "gradient"])
def test_a_device_rebuilt_for_every_message_computes_the_same(share):
    settings = {"share": share, "optimizer": "adam", "mix_parameters_every": 2}
    resident, rebuilt = bench(9, **settings).run(), bench(9, **settings).run(resident=False)
    assert np.array_equal(resident.strategy.weights, rebuilt.strategy.weights)


def test_the_seed_alone_decides_a_simulation():
    first, second, other = (bench(12, seed=seed).run().strategy.weights for seed in (1, 1, 2))
    assert np.array_equal(first, second) and not np.array_equal(first, other)


def test_text_labels_are_pooled_and_columns_matched_by_name():
    names, data = np.array(["cat", "Dog", "=emu"]), []
    for seed in range(9):
        x, y = blobs(90, seed)
        x, y, order = x[y != seed % 3], names[y[y != seed % 3]], [3, 1, 0, 2] if seed < 3 else [0, 1, 2, 3]
        columns = [("ABCD" if seed == 1 else "abcd")[index] for index in order]
        data.append(examples(x[:, order], np.char.lower(y) if seed == 4 else y, columns=columns))
    run = bench(data, rounds=8).run()
    about = run.strategy.description
    assert about.classes == ["=emu", "cat", "Dog"] and about.columns == list("abcd")
    x, y = blobs(1000, seed=99)
    predicted = Trainer(run.model).predict(run.strategy.weights, x).argmax(axis=1)
    assert (np.array(about.classes)[predicted] == names[y]).mean() > 0.85


def test_binary_and_regression_models_train():
    rows = [blobs(60, seed) for seed in range(9)]
    binary = bench(
        [examples(x, np.where(y == 0, "yes", "no")) for x, y in rows], "tiny_binary", rounds=5
    ).run()
    assert binary.strategy.description.classes == ["no", "yes"]
    assert binary.strategy.outcome["metrics"]["accuracy"] > 0.88
    data = [examples(x, x @ [1, -1, 0.5, 0]) for x, _ in rows]
    regression = bench(data, "tiny_regression", rounds=10, learning_rate=0.02).run()
    assert regression.strategy.outcome["metrics"]["rmse"] < 0.4
