"""Cluster gossip between real processes."""

import csv
import signal
import stat
import zipfile

import pytest

from support.deployment import wait_until
from support.saboteur import fresh_attempts, sabotaged
from umbel.client.cluster.scoring import predict
from umbel.protocol.invite import Invite
from umbel.server import simulate
from umbel.strategies.fleet import MALFORMED, SILENT

YEAR = 365 * 86400
ENDLESS = "--set", "rounds=1000000"
THREE = "--set", "devices=3", "--set", "min_group=1"


def join(deployment, cluster, index, *options, **how):
    return deployment.join(f"pi-{index}", cluster / f"devices/{index + 1}.csv", *options, **how)


def join_three(deployment, cluster):
    return [join(deployment, cluster, index, "--min-group", 1) for index in range(3)]


def accuracy(cluster, predictions):
    truth = [row["digit"] for row in csv.DictReader((cluster / "test.csv").read_text().splitlines())]
    guesses = [row["prediction"] for row in csv.DictReader(predictions.read_text().splitlines())]
    return sum(a == b for a, b in zip(truth, guesses, strict=True)) / len(truth)


def gave_up_on(entry, name):
    return entry["sat_out"].get(name) == SILENT.reason


def wait_for_round(deployment, condition):
    """The next round on record that meets the condition."""
    start = len(deployment.history)
    return wait_until(lambda: next(filter(condition, deployment.history[start:]), None), deployment.logs)


def test_twelve_devices_train_as_well_as_in_simulation(deployment, cluster, tmp_path):
    slim = sabotaged("without flwr", "without tensorflow", "without sklearn")
    join(deployment, cluster, 0, umbel=slim).wait_for("Waiting for the server")
    server = deployment.serve(cluster / "job.toml")
    server.wait_for("Waiting for 11 more")
    join(deployment, cluster, 1, umbel=sabotaged(f"clock {-40 * YEAR}"))
    join(deployment, cluster, 2, umbel=sabotaged(f"clock {10 * YEAR}"))
    for index in range(3, 12):
        join(deployment, cluster, index)
    assert deployment.finish()["rounds_completed"] == 30
    assert {entry["contributors"] for entry in deployment.history} == {12}

    home, predictions = deployment.home("pi-0"), tmp_path / "predictions.csv"
    deployment.run("predict", home, "--data", cluster / "test.csv", "--out", predictions)
    simulated = simulate(cluster / "job.toml", out=tmp_path / "simulated", quiet=True).metrics["accuracy"]
    assert simulated > 0.93 and accuracy(cluster, predictions) == pytest.approx(simulated, abs=0.025)
    models = {(deployment.home(name) / "model.tflite").read_bytes() for name in deployment.devices}
    assert models == {(deployment.out / "model.tflite").read_bytes()}
    assert zipfile.is_zipfile(deployment.out / "model.keras")

    token = (deployment.server_home / "operator-token").read_text().strip()
    assert (
        Invite.read(deployment.invite).code[50:70] not in deployment.logs() and token not in deployment.logs()
    )
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.rglob("*") if path.is_file()} == {0o600}


@pytest.mark.parametrize(
    ("faults", "hops"),
    [((), ["plan", "reveal", "unmask", "mix"]), (["cut"], ["rest", "unmask-next", "mix", "ahead"])],
    ids=["whole", "in pieces"],
)
def test_the_run_goes_on_when_a_member_or_centre_dies_or_stalls_at_any_hop(deployment, cluster, faults, hops):
    """Only a centre is sent `unmask` and `mix`."""
    how = {"umbel": sabotaged(*faults)} if faults else {}
    server = deployment.serve(cluster / "job.toml", *ENDLESS, "--set", "round_timeout=1.5", **how)
    for index in range(12):
        join(deployment, cluster, index)
    wait_for_round(deployment, lambda entry: entry["contributors"] == 12)
    deployment.devices["pi-0"].signal(signal.SIGTERM)
    assert deployment.devices["pi-0"].wait() == 1

    def sat_out(entry, name):
        return name in entry["sat_out"]

    def goes_on_after_the_deadline(start, lost=gave_up_on):
        late = wait_until(lambda: [e for e in deployment.history[start:] if lost(e, "pi-0")], deployment.logs)
        wait_for_round(deployment, lambda entry: entry["round"] > late[-1]["round"] and entry["contributors"])

    for hop in hops:
        start = len(deployment.history)
        victim = join(deployment, cluster, 0, umbel=sabotaged(f"stall {hop} 2", f"die {hop} 5"))
        victim.wait_for("Sabotaged")
        goes_on_after_the_deadline(start)
        start = len(deployment.history)
        victim.signal(signal.SIGCONT)
        assert victim.wait() == -signal.SIGKILL
        # Nobody waits for the answer to a part sent ahead, so it may be seen gone before any deadline.
        goes_on_after_the_deadline(start, sat_out if hop == "ahead" else gave_up_on)
    join(deployment, cluster, 0)
    entry = wait_for_round(deployment, lambda entry: entry["contributors"] == 12)
    assert entry["accuracy"] > 0.9 and server.running
    assert len(list((deployment.server_home / "devices").iterdir())) == 12


def test_a_killed_server_resumes_with_the_same_command(deployment, cluster, tmp_path):
    job, keys = (cluster / "job.toml", *THREE, "--set", "rounds=40"), tmp_path / "keys"
    devices = join_three(deployment, cluster)

    def dies_writing(what):
        server = deployment.serve(*job, umbel=sabotaged(f"note-keys {keys}", f"die-writing {what}"))
        return server.wait() == -signal.SIGKILL

    assert dies_writing("checkpoint.json 10")
    before = deployment.history
    assert dies_writing("result.json 1") and fresh_attempts(keys) == 2
    assert len(before) == 9 and "Resuming after round 8." in deployment.server.log
    assert all(device.running for device in devices)
    deployment.serve(*job)
    assert deployment.finish()["metrics"]["accuracy"] > 0.93
    assert [entry["round"] for entry in deployment.history] == list(range(1, 41))
    assert deployment.history[:8] == before[:8] and deployment.history[8]["loss"] < before[1]["loss"]

    first_model = (deployment.home("pi-0") / "model.tflite").read_bytes()
    device, *_ = join_three(deployment, cluster)
    deployment.serve(cluster / "job.toml", *THREE, "--set", "rounds=1", out=tmp_path / "second")
    deployment.finish()
    kept = deployment.home("pi-0") / "earlier/1"
    assert str(kept) in device.log and (kept / "model.tflite").read_bytes() == first_model
    predict(kept, cluster / "test.csv", tmp_path / "predictions.csv")
    assert accuracy(cluster, tmp_path / "predictions.csv") > 0.85


def test_a_device_killed_outside_the_rounds_or_while_writing_keeps_its_place(deployment, cluster):
    """The first plan and the first seeds belong to the census."""
    deployment.serve(cluster / "job.toml", *THREE)
    for index in 1, 2:
        join(deployment, cluster, index, "--min-group", 1)
    faults = "die hello 1", "die setup 1", "die plan 1", "die terms 1", "die-writing checkpoint 3"
    for fault in faults:
        victim = join(deployment, cluster, 0, "--min-group", 1, umbel=sabotaged(fault))
        assert victim.wait() == -signal.SIGKILL
    join(deployment, cluster, 0, "--min-group", 1)
    assert deployment.finish()["metrics"]["accuracy"] > 0.9
    assert deployment.history[-1]["contributors"] == 3


def test_a_device_that_was_away_at_the_end_gets_the_model_later(deployment, cluster, tmp_path):
    job = cluster / "job.toml", *THREE, "--set", "rounds=5"
    server = deployment.serve(*job)
    away = join(deployment, cluster, 0, "--min-group", 1, umbel=sabotaged("die final 1"))
    others = [join(deployment, cluster, index, "--min-group", 1) for index in (1, 2)]
    assert [process.wait() for process in (away, server, *others)] == [-signal.SIGKILL, 0, 0, 0]
    assert "The final model has not reached pi-0." in server.log
    assert not (deployment.home("pi-0") / "model.tflite").exists()
    result = deployment.result

    join(deployment, cluster, 0, "--min-group", 1).wait_for("Waiting for the server")
    deployment.serve(*job)
    assert deployment.finish() == result and "already finished" in deployment.server.log
    for name in "model.tflite", "model.json":
        assert (deployment.home("pi-0") / name).read_bytes() == (deployment.out / name).read_bytes()


def test_slow_silent_and_malformed_devices_cost_the_others_few_deadlines(deployment, cluster):
    """The slow one would answer every greeting, and then miss the next deadline."""
    settings = "devices=6", "min_group=1", "round_timeout=4", "rounds=1000000"
    deployment.serve(cluster / "job.toml", *(word for setting in settings for word in ("--set", setting)))
    join_three(deployment, cluster)
    for index, fault in (3, "stall plan 4"), (4, "garble plan 4"), (5, "slow plan 4 4.2"):
        join(deployment, cluster, index, "--min-group", 1, umbel=sabotaged(fault))

    def missed(name):
        return [entry for entry in deployment.history if gave_up_on(entry, name)]

    second = wait_until(lambda: missed("pi-5")[1:], deployment.logs)[0]
    last = wait_for_round(deployment, lambda entry: entry["seconds"] > second["seconds"] + 6)
    soon = [entry for entry in missed("pi-5") if 0 < entry["seconds"] - second["seconds"] < 30]
    assert len(missed("pi-3")) == 1 and not soon and not missed("pi-4")
    assert MALFORMED.reason in {entry["sat_out"].get("pi-4") for entry in deployment.history}
    assert last["accuracy"] > 0.9


def test_training_that_outlasts_the_idle_timeout_still_counts(deployment, cluster):
    deployment.serve(cluster / "job.toml", *THREE, "--set", "rounds=1", umbel=sabotaged("idle 2"))
    join(deployment, cluster, 0, "--min-group", 1, umbel=sabotaged("slow plan 2 3"))
    for index in 1, 2:
        join(deployment, cluster, index, "--min-group", 1)
    deployment.wait_for_history(1)
    assert deployment.history[0]["contributors"] == 3 and deployment.history[0]["seconds"] > 3


def test_a_stop_that_lands_in_a_finaliser_is_not_lost(deployment, cluster):
    deployment.serve(cluster / "job.toml", *THREE, *ENDLESS)
    device = join(deployment, cluster, 0, "--min-group", 1, umbel=sabotaged("stop hello 1"))
    assert device.wait() == 1 and device.log.endswith("Interrupted.\n")


def test_a_key_swapped_by_the_server_is_caught(deployment, cluster):
    deployment.serve(cluster / "job.toml", *THREE, umbel=sabotaged(f"swap pi-0 {bytes(32).hex()}"))
    victim, *_ = join_three(deployment, cluster)
    assert victim.wait() == 1 and "the server swapped it" in victim.log


def test_memory_is_flat_over_500_rounds(deployment, cluster):
    """Keeping one model a round would add more than twice what is allowed."""
    processes = [deployment.serve(cluster / "job.toml", *THREE, *ENDLESS), *join_three(deployment, cluster)]
    deployment.wait_for_history(100)
    before = [process.megabytes() for process in processes]
    deployment.wait_for_history(len(deployment.history) + 500)
    assert [process.megabytes() for process in processes] == pytest.approx(before, abs=2)


def test_devices_are_revoked_and_replaced_on_a_running_server(deployment, cluster):
    server = deployment.serve(cluster / "job.toml", *THREE, *ENDLESS)
    assert join(deployment, cluster, 0).wait() == 2
    server.wait_for("A device cannot take part. 3 devices cannot fill 3 pods")
    stolen, *others = join_three(deployment, cluster)
    deployment.wait_for_history(1)
    deployment.run("revoke", "pi-0", "--home", deployment.server_home)
    assert stolen.wait() == 2 and "revoked" in stolen.log
    latecomer = join(deployment, cluster, 3, "--min-group", 1)
    assert latecomer.wait() == 2 and "withdrawn" in latecomer.log
    deployment.run("invite", deployment.federation, "--expires", "1h")
    deployment.join("pi-0", cluster / "devices/1.csv", "--min-group", 1, home=deployment.home("new card"))
    wait_for_round(deployment, lambda entry: entry["contributors"] == 3)
    server.signal(signal.SIGTERM)
    assert server.wait() == 1
    others[0].wait_for("Waiting for the server")


def test_a_job_whose_messages_would_be_too_large_is_refused_before_it_listens(deployment, cluster):
    """No small model reaches the real limit, so this server has a lower one."""
    settings = "devices=10000", "combine=set", "min_group=1", "cluster_size=1000"
    options = [word for setting in settings for word in ("--set", setting)]
    lower = sabotaged(f"constant MAX_MESSAGE_BYTES {32 << 20}")
    server = deployment.serve(cluster / "job.toml", *options, umbel=lower)
    assert server.wait() == 2 and "limit is 32 MB" in server.log and "Listening" not in server.log
