"""Numbers that go wrong, and devices that go away."""

import copy

import numpy as np
import pytest

from support.fleet import Diary, bench, blobs, examples
from umbel.protocol.cluster.messages import AVERAGE, TRAIN, Mix, Plan, Reveal, Unmask
from umbel.protocol.errors import InputError


def planned(request, round=None, task=TRAIN):
    return isinstance(request, Plan) and request.shape.task == task and round in (None, request.shape.round)


def test_a_device_whose_update_is_not_finite_sits_out_and_says_so():
    data = [examples(*blobs(40, seed)) for seed in range(12)]
    data[5].x[:] = np.nan
    run = bench(data).run()
    assert np.isfinite(run.strategy.weights).all()
    assert all(entry["contributors"] == 9 for entry in run.journal.history)
    assert run.journal.history[0]["sat_out"]["d05"] == "its update was not finite"
    assert any("d05 sat out" in line for line in run.journal.said)
    assert any("sitting out, because the update is not finite" in line for line in run.reports)


@pytest.mark.parametrize(
    ("size", "devices", "averaged_in"),
    [
        (9.0, 12, [4]),
        (170.0, 12, [4]),
        (171.0, 12, [4, 8]),
        (300.0, 150, [4, 8]),
        (1.0, 300, [8]),
        (1e6, 12, [8]),
    ],
)
def test_large_weights_are_neither_clipped_nor_wrapped(size, devices, averaged_in):
    run = bench(devices, rounds=2, local_steps=1, learning_rate=1e-30)
    weights = np.linspace(-size, size, run.model.initial.size, dtype=np.float32)
    for device in run.devices.values():
        device.store.files.clear()

    def plant(name, request):
        if planned(request, 1):
            run.devices[name].role.learner.adopt(weights)

    run.fault = plant
    np.testing.assert_allclose(run.run().strategy.weights, weights, rtol=1e-6, atol=2e-6)
    assert [entry["contributors"] for entry in run.journal.history] == [devices] * 2
    plans = [one.request for one in run.traffic if one.device == "d00" and planned(one.request, task=AVERAGE)]
    assert [plan.shape.tally_word.itemsize for plan in plans] == averaged_in


def test_huge_row_counts_add_up():
    x, y = blobs(1)
    data = [examples(np.broadcast_to(x, (rows, 4)), np.broadcast_to(y, rows)) for rows in [10**6] + [3] * 8]
    run = bench(data, rounds=1).run()
    assert run.devices["d00"].role.terms.mean_rows == pytest.approx((10**6 + 24) / 9)
    assert run.journal.history[0]["contributors"] == 9


def test_without_rows_the_model_is_unchanged_and_the_run_says_so():
    run = bench([examples(*blobs(0))] * 9).run()
    assert np.array_equal(run.strategy.weights, run.model.initial)
    assert run.strategy.outcome["model_changed"] is False
    assert any("model is unchanged" in line for line in run.journal.said)


def test_when_all_sit_out_the_model_is_unchanged_and_the_run_says_so():
    run = bench(9, learning_rate=1e30).run()
    assert np.array_equal(run.strategy.weights, run.model.initial)
    assert any("model is unchanged" in line for line in run.journal.said)


def test_a_device_without_rows_is_absent_not_zero():
    data = [examples(*blobs(40, seed)) for seed in range(9)]
    run = bench([*data, examples(*blobs(0))]).run()
    assert all(entry["contributors"] == 9 for entry in run.journal.history)
    assert run.devices["d09"].store.get("model.tflite") == run.model.inference(run.strategy.weights)


@pytest.mark.parametrize("share", ["parameters", "gradient"])
def test_batch_norm_statistics_are_mixed_and_stay_non_negative(share):
    data = [examples(x * 0.01 + seed, y) for seed in range(9) for x, y in [blobs(10 + 40 * seed, seed)]]
    run = bench(data, "tiny_batchnorm", share=share, rounds=7, mix_parameters_every=0, learning_rate=1e-3)
    statistics = []

    def watch(name, request):
        if planned(request, task=AVERAGE):
            statistics.append(run.devices[name].role.learner.copy.result[run.model.trainable :])

    run.fault = watch
    run.run()
    *_, variances = run.model.arrays(run.strategy.weights)
    assert (variances >= 0).all() and (variances < 0.999).all()
    assert len({one.tobytes() for one in statistics}) <= 3  # one for each cluster


@pytest.mark.parametrize("hop", [Plan, Reveal, Unmask, Mix])
def test_a_device_lost_at_any_hop_costs_at_most_its_cluster_one_round(hop):
    run, lost = bench(24, rounds=4), []

    def fault(name, request):
        if isinstance(request, hop) and len(run.journal.history) == 1 and not lost:
            lost.append(name)
            return True

    run.fault = fault
    run.run()
    assert [entry["contributors"] for entry in run.journal.history] == [24, 21 if hop is Plan else 18, 24, 24]
    assert run.journal.history[1]["sat_out"][lost[0]] == "it dropped out"
    assert run.strategy.outcome["metrics"]["accuracy"] > 0.8


def test_a_restarted_device_trains_again():
    run = bench(12, rounds=6)

    def fault(name, request):
        if name == "d04" and planned(request, 3):
            run.restart(name)

    run.fault = fault
    contributors = [entry["contributors"] for entry in run.run().journal.history]
    assert contributors == [12, 12, 9, 9, 12, 12]  # it takes a result before it contributes


def test_a_pod_is_reformed_without_a_lost_device_and_restored_when_it_returns():
    run = bench(12, rounds=24, local_steps=1, round_timeout=1e-4)

    def fault(name, request):
        if planned(request):
            run.offline = {"d07"} if 2 <= request.shape.round < 18 else set()

    run.fault = fault
    contributors = [entry["contributors"] for entry in run.run().journal.history]
    assert contributors[:3] == [12, 9, 9] and contributors[15] == 11 and contributors[-1] == 12


@pytest.mark.parametrize("share", ["parameters", "gradient"])
def test_late_joiners_take_a_result_before_they_contribute(share):
    run = bench(12, devices=9, rounds=6, share=share)
    run.offline = {"d09", "d10", "d11"}

    def fault(name, request):
        if planned(request, 2):
            run.offline = set()

    run.fault = fault
    assert [entry["contributors"] for entry in run.run().journal.history] == [9, 9, 9, 12, 12, 12]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("hop", [Plan, Reveal, Unmask, Mix])
def test_a_server_killed_at_any_hop_resumes_to_the_same_model(hop):
    whole, run = bench(9, rounds=5).run(), bench(9, rounds=5)

    def fault(name, request):
        if isinstance(request, hop) and len(run.journal.history) == 2:
            raise Killed

    run.fault = fault
    with pytest.raises(Killed):
        run.run()
    before, run.journal, run.fault = run.journal, Diary(), None
    run.journal.run, run.journal.checkpoint = before.run, copy.deepcopy(before.checkpoint)
    for name in run.devices:
        run.restart(name)
    rounds = [entry["round"] for entry in run.run().journal.history]
    assert rounds == ([2, 3, 4, 5] if hop is Plan else [3, 4, 5])
    assert np.array_equal(run.strategy.weights, whole.strategy.weights)


def test_a_small_fleet_is_refused_with_the_way_out_and_its_price():
    with pytest.raises(InputError, match=r"set min_group = 1.*this device's own update"):
        bench(4).run()
    with pytest.raises(InputError, match=r'combine = "set".*min_group = 1'):
        bench(12, combine="set").run()
