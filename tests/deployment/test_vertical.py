"""Vertical training, scoring and opening between real processes."""

import csv
import signal

import numpy as np
import pytest

from support.deployment import wait_until
from support.saboteur import fresh_attempts, sabotaged
from umbel.protocol.invite import Invite
from umbel.server import simulate

COLUMNS = {"bank": "ab", "shop": "cd", "telco": "ef"}
HOPS = "introduce match prepare start rebase rebased turn score tally save finish".split()  # noqa: SIM905
JOB = """\
model = "logistic"
parties = ["bank", "shop", "telco"]
label_party = "bank"
epochs = 6

[simulate.data]
bank = "bank.csv"
shop = "shop.csv"
telco = "telco.csv"
"""


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """The label depends on every party's columns alike."""
    folder, rng = tmp_path_factory.mktemp("vertical"), np.random.default_rng(0)
    table = dict(zip("abcdef", rng.normal(size=(6, 4000)), strict=True))
    table |= {"label": sum(table.values()) + rng.logistic(size=4000) / 4 > 0, "id": np.arange(4000)}
    for party, own in COLUMNS.items():
        names = ["id", *own, *["label"] * (party == "bank")]
        rows = rng.permutation(np.column_stack([table[name] for name in names]))
        np.savetxt(folder / f"{party}.csv", rows, "%g", ",", header=",".join(names), comments="")
    (folder / "job.toml").write_text(JOB)
    return folder


@pytest.fixture(scope="module")
def simulated(tables):
    metrics = simulate(tables / "job.toml", out=tables / "simulated", quiet=True).metrics
    assert metrics["auc"] > 0.97
    return metrics


def join(deployment, tables, party, *options, **how):
    return deployment.join(party, tables / f"{party}.csv", *options, **how)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def share_right(deployment, tables):
    scores, truth = rows_of(deployment.home("bank") / "predictions.csv"), rows_of(tables / "bank.csv")
    pairs = zip(scores, truth, strict=True)
    return np.mean([(s["id"], s["prediction"]) == (t["id"], t["label"]) for s, t in pairs])


def test_three_parties_train_as_in_simulation_then_score_and_open(deployment, tables, simulated, tmp_path):
    slim = sabotaged("without flwr", "without tensorflow", "without sklearn")
    deployment.serve(tables / "job.toml")
    for party in COLUMNS:
        join(deployment, tables, party, umbel=slim)
    result = deployment.finish()
    assert result["rows_matched"] == 4000
    assert result["metrics"]["auc"] == pytest.approx(simulated["auc"], abs=0.015)  # other rows are held out

    server = deployment.serve(tables / "job.toml", "--set", "task=predict", out=tmp_path / "scoring")
    for party in "bank", "shop":
        join(deployment, tables, party, "--consent", "predict")
    server.wait_for("Waiting for telco.")
    join(deployment, tables, "telco")
    for process in server, *deployment.devices.values():
        assert process.wait() == 2 and "has not consented" in process.log
    assert not list(deployment.folder.rglob("predictions.csv"))

    deployment.serve(tables / "job.toml", "--set", "task=predict")
    for party in COLUMNS:
        join(deployment, tables, party, "--consent", "predict")
    deployment.finish()
    scores = deployment.home("bank") / "predictions.csv"
    assert list(deployment.folder.rglob("predictions.csv")) == [scores]
    assert str(scores) in deployment.devices["bank"].log
    assert share_right(deployment, tables) > 0.9
    again = deployment.serve(tables / "job.toml", "--set", "task=predict")
    assert again.wait() == 2 and "its own --out" in again.log

    server = deployment.serve(tables / "job.toml", "--set", "task=open", out=tmp_path / "opening")
    for party, consent in ("bank", "open"), ("shop", "open"), ("telco", "predict"):
        join(deployment, tables, party, "--consent", consent)
    for process in server, *deployment.devices.values():
        assert process.wait() == 2 and "has not consented" in process.log
    assert "telco: " in server.log and not list(deployment.folder.rglob("opened-model.csv"))

    deployment.serve(tables / "job.toml", "--set", "task=open")
    for party in COLUMNS:
        deployment.join(party, None, "--consent", "open")
    deployment.finish()
    (opened,) = {(deployment.home(party) / "opened-model.csv").read_text() for party in COLUMNS}
    weights = {row["feature"]: float(row["coefficient"]) for row in csv.DictReader(opened.splitlines())}
    assert all(0.8 < weights[column] / weights["a"] < 1.25 for column in "bcdef")


def test_a_run_waits_for_whoever_is_killed_and_goes_on(deployment, tables, simulated, tmp_path):
    job, keys = tables / "job.toml", tmp_path / "keys"
    server = deployment.serve(job, umbel=sabotaged("die-writing checkpoint.json 5", f"note-keys {keys}"))
    victims = {
        "telco": "die vertical.turn 30",
        "bank": "die vertical.save 2",
        "shop": "die-writing checkpoint-1 3",
    }
    for party, fault in victims.items():
        join(deployment, tables, party, umbel=sabotaged(fault))
    for party in victims:
        assert deployment.devices[party].wait() == -signal.SIGKILL
        if party == "telco":
            wait_until(
                lambda: "Waiting for telco." in server.log.partition("cannot go on")[2], deployment.logs
            )
        join(deployment, tables, party)
    assert server.wait() == -signal.SIGKILL
    before, attempts = deployment.history, fresh_attempts(keys)
    deployment.serve(job, umbel=sabotaged(f"note-keys {keys}"))
    assert deployment.finish()["metrics"]["auc"] == pytest.approx(simulated["auc"], abs=0.015)
    assert [entry["epoch"] for entry in deployment.history] == [1, 2, 3, 4, 5, 6]
    assert len(before) == 5 and deployment.history[:4] == before[:4]
    assert fresh_attempts(keys) > attempts >= 4


def test_a_party_may_stall_and_die_at_every_hop(deployment, tables, simulated, tmp_path):
    """The shares that the parties end with must still belong together."""
    keys = tmp_path / "keys"
    deployment.serve(tables / "job.toml", "--set", "round_timeout=1.5", umbel=sabotaged(f"note-keys {keys}"))
    for party in "bank", "telco":
        join(deployment, tables, party)

    def began_again_without_shop():
        greeted = [line.split() for line in keys.read_text().splitlines()]
        return all(name != "shop" for attempt, name, _ in greeted if attempt == greeted[-1][0])

    for hop in HOPS:
        faults = f"stall vertical.{hop} 1", f"die vertical.{hop} 2"
        victim = join(deployment, tables, "shop", umbel=sabotaged(*faults))
        victim.wait_for("Sabotaged")
        wait_until(began_again_without_shop, deployment.logs)
        victim.signal(signal.SIGCONT)
        assert victim.wait() == -signal.SIGKILL
    join(deployment, tables, "shop")
    assert deployment.finish()["metrics"]["auc"] == pytest.approx(simulated["auc"], abs=0.015)
    assert [entry["epoch"] for entry in deployment.history] == [1, 2, 3, 4, 5, 6]

    deployment.serve(tables / "job.toml", "--set", "task=predict", out=deployment.folder / "scoring")
    for party in COLUMNS:
        join(deployment, tables, party, "--consent", "predict")
    deployment.finish()
    assert share_right(deployment, tables) > 0.9


@pytest.mark.parametrize("leaked", [False, True], ids=["as deployed", "control: the server has the invite"])
def test_a_key_swapped_by_the_server_is_caught(deployment, tables, leaked):
    secret = Invite.read(deployment.invite).fleet_secret if leaked else bytes(32)
    server = deployment.serve(tables / "job.toml", umbel=sabotaged(f"swap shop {secret.hex()}"))
    bank, *_ = [join(deployment, tables, party) for party in COLUMNS]
    assert server.wait() == 1 and bank.wait() == 1 and deployment.history == []
    assert ("The key given for 'shop' was not made with this invite" in bank.log) != leaked
