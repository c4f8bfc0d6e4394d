"""The audit of cluster jobs: clean under the defaults, and not once any protection is removed."""

import pytest

from umbel.client.cluster import member
from umbel.protocol import primitives
from umbel.protocol.cluster import masks
from umbel.protocol.errors import InputError
from umbel.server import audit
from umbel.strategies.cluster.roster import Roster

SERVER, CENTRE = "The server", "A centre, over all rounds"
CENTRES = "The server, if every centre passed on what it decrypts"
EVERYTHING = {"labels", "update", "sender"}


def leaks(job, role):
    return {finding.secret for finding in audit(job, quiet=True).leaks if finding.role == role}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model": "tiny_binary"},
        {"model": "tiny_regression"},
        {"model": "tiny_images"},
        {"model": "tiny_batchnorm", "optimizer": "adam"},
        {"share": "gradient", "rounds": 12},
        {"dropout": 0.2},
        {"mix": "median", "clusters": "kept", "centres": "kept", "targets_drawn_by": "centres"},
        {"devices": 10},
        {"devices": 20, "min_group": 5},
    ],
    ids=str,
)
def test_every_check_works_on_the_baseline_and_none_on_umbel(cluster_job, settings):
    found = audit(cluster_job(**settings), quiet=True)
    assert len(found.findings) == 9 and not found.advice
    for finding in found.findings:
        assert finding.verdict == "safe", finding
        assert finding.umbel <= finding.totals + 1e-6 < finding.baseline, finding


def test_a_centre_learns_what_the_sums_give_and_the_server_nothing(cluster_job):
    success = {(one.role, one.secret): one.umbel for one in audit(cluster_job(), quiet=True).findings}
    assert success[SERVER, "labels"] == success[SERVER, "update"] == 0
    assert 0.02 < success[CENTRE, "update"] < success[CENTRES, "update"]


def test_without_masks(cluster_job, monkeypatch):
    monkeypatch.setattr(masks, "apply", lambda *_: None)
    assert leaks(cluster_job(), SERVER) == EVERYTHING


def test_without_pair_masks(cluster_job, monkeypatch):
    monkeypatch.setattr(masks, "pair_masks", lambda *_: [])
    assert leaks(cluster_job(), CENTRES) == EVERYTHING
    assert not leaks(cluster_job(), SERVER)


def test_without_self_masks(cluster_job, monkeypatch):
    apply, blank = masks.apply, b"no mask"
    monkeypatch.setattr(member, "Mask", lambda _: masks.Mask(blank))
    monkeypatch.setattr(masks, "apply", lambda laid, *a: apply([m for m in laid if m.seed != blank], *a))
    assert leaks(cluster_job(), SERVER) == {"labels", "update"}


def test_with_masks_that_repeat(cluster_job, monkeypatch):
    monkeypatch.setattr(member, "Mask", lambda _: masks.Mask(bytes(32)))
    monkeypatch.setattr(masks, "derive", lambda secret, *_: secret)
    assert "sender" in leaks(cluster_job(clusters="kept"), SERVER)


def test_without_sealing(cluster_job, monkeypatch):
    monkeypatch.setattr(primitives, "encrypt", lambda key, nonce, data: bytes(data))
    monkeypatch.setattr(primitives, "decrypt", lambda key, nonce, data: data)
    assert leaks(cluster_job(), SERVER) == {"labels", "update"}


def test_without_pods_the_rounds_add_up_to_each_devices_labels(cluster_job):
    job = cluster_job(min_group=1, devices=12, rounds=40, share="gradient")
    found = audit(job, quiet=True)
    assert {one.secret for one in found.leaks if one.role == CENTRE} >= {"labels", "sender"}
    assert SERVER not in {one.role for one in found.leaks} and "min_group = 1" in found.advice[0]
    assert "labels" not in leaks(job | {"rounds": 1}, CENTRE)


def test_with_pods_that_change_each_round(cluster_job, monkeypatch):
    clusters = Roster.clusters

    def redrawn(self, job, present, current, rng):
        self.form_pods(self.needs or dict.fromkeys(present, 3), rng)
        return clusters(self, job, present, current, rng)

    monkeypatch.setattr(Roster, "clusters", redrawn)
    assert "sender" in leaks(cluster_job(), CENTRE)


def test_a_set_shows_centres_each_update(cluster_job):
    assert leaks(cluster_job(min_group=1, combine="set"), CENTRES) == EVERYTHING


def test_the_smallest_fleet_is_told_what_it_gives_away(cluster_job):
    assert "sender" in leaks(cluster_job(min_group=1, devices=3), CENTRE)


def test_a_large_job_is_cut_down_and_says_so(cluster_job):
    found = audit(cluster_job(devices=200, rounds=5000, local_steps=1), quiet=True)
    assert "of 5,000 rounds on 24 of 200 devices" in found.run and not found.leaks


def test_what_cannot_be_audited_says_why(cluster_job):
    with pytest.raises(InputError, match="at most 600 devices"):
        audit(cluster_job(devices=900, min_group=300), quiet=True)
    with pytest.raises(InputError, match="nothing to audit"):
        audit(cluster_job("tiny_regression", learning_rate=1e30), quiet=True)
