"""The audit of vertical jobs: clean under the defaults, and not once any protection is removed."""

from dataclasses import replace

import numpy as np
import pytest

from umbel.client.vertical import enrolment
from umbel.client.vertical.draws import Draws
from umbel.client.vertical.scoring import Scoring
from umbel.protocol import primitives
from umbel.protocol.errors import InputError
from umbel.protocol.sealing import Sealed
from umbel.protocol.vertical import chain, masks, matching
from umbel.protocol.vertical.messages import Tags
from umbel.server import audit
from umbel.strategies.vertical import attempt
from umbel.strategies.vertical.parties import Parties

SERVER, PARTY = "The server", "Another party"
both_kinds = pytest.mark.parametrize("model", ["logistic", "mlp"])


def leaks(job, role):
    return {finding.secret for finding in audit(job, quiet=True).leaks if finding.role == role}


def change(monkeypatch, owner, name, alter):
    """Have a function's result pass through `alter`."""
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments, **named: alter(original(*arguments, **named)))


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "logistic"},
        {"model": "softmax"},
        {"model": "linear", "learning_rate": 0.1, "l2": 0.01},
        {"model": "poisson", "validation": 0},
        {"model": "logistic", "widths": (0, 5), "reshuffle_every": 2},
        {"model": "logistic", "widths": (2, 2, 2, 2, 2), "patience": 1},
        {"model": "mlp"},
        {"model": "mlp", "output": "softmax", "activation": "tanh", "widths": (3, 3, 3)},
        {"model": "mlp", "output": "linear", "activation": "sigmoid", "widths": (0, 3, 3), "hidden": [8]},
    ],
    ids=str,
)
def test_every_check_works_on_the_baseline_and_none_on_umbel(vertical_job, settings):
    findings = audit(vertical_job(**settings), quiet=True).findings
    assert len(findings) == (10 if settings["model"] == "mlp" else 9)
    for finding in findings:
        assert finding.verdict == "safe" and finding.baseline > finding.totals + finding.margin, finding
        if finding.role == PARTY:
            assert finding.umbel == finding.totals, finding
        elif finding.secret in ("labels", "columns", "ids", "rows"):
            assert finding.umbel < finding.chance + 0.1, finding


@pytest.mark.parametrize("rows", [26, 80, 250])
def test_few_rows_raise_no_false_alarm(vertical_job, rows):
    for seed in range(4):
        assert not audit(vertical_job(rows=rows, seed=seed), quiet=True).leaks


@both_kinds
def test_without_the_shuffle(vertical_job, monkeypatch, model):
    change(monkeypatch, chain, "entry_order", np.sort)
    assert leaks(vertical_job(model), SERVER) >= {"labels", "columns", "rows"}


def test_without_the_shuffle_of_classes(vertical_job, monkeypatch):
    change(monkeypatch, chain, "entry_order", lambda o: np.sort(o.reshape(-1, 3)).reshape(o.shape))
    assert leaks(vertical_job("softmax"), SERVER) == {"scores"}


@pytest.mark.parametrize(("model", "expected"), [("logistic", {"scores"}), ("mlp", {"scores", "errors"})])
def test_without_signs(vertical_job, monkeypatch, model, expected):
    change(monkeypatch, chain, "signs", np.ones_like)
    assert leaks(vertical_job(model), SERVER) == expected


@both_kinds
def test_without_dither(vertical_job, monkeypatch, model):
    change(monkeypatch, chain, "dither", np.zeros_like)
    assert leaks(vertical_job(model), SERVER) == {"known rows"}


def test_without_dither_on_the_way_back(vertical_job, monkeypatch):
    """Of each step's gates, the fourth and fifth are the backward ones."""
    pad = Draws.pad

    def plain(self, among, shape, number, scale, *labels):
        return pad(self, among, shape, number, scale * (labels[0] < 0 or labels[1] < 3), *labels)

    monkeypatch.setattr(Draws, "pad", plain)
    (leak,) = audit(vertical_job("mlp"), quiet=True).leaks
    assert leak.secret == "known rows" and "backward" in leak.method


@both_kinds
def test_without_sealing(vertical_job, monkeypatch, model):
    monkeypatch.setattr(primitives, "encrypt", lambda key, nonce, data: bytes(data))
    monkeypatch.setattr(primitives, "decrypt", lambda key, nonce, data: data)
    assert leaks(vertical_job(model), SERVER) >= {"labels", "columns", "ids"}


def test_without_a_key_for_the_ids(vertical_job, monkeypatch):
    monkeypatch.setattr(enrolment, "tag_ids", lambda key, ids: matching.tag_ids(b"", ids))
    assert leaks(vertical_job(), SERVER) == {"ids"}


def test_when_a_party_is_sent_the_others_tags(vertical_job, monkeypatch):
    tags, relay = [], attempt.Attempt._relay

    def noted(self, posts, message, expect):
        replies = relay(self, posts, message, expect)
        tags.extend(reply.tags.tobytes() for reply in replies.values() if isinstance(reply, Tags))
        return replies

    def careless(self, posted, message):
        extra = {"tags": Sealed(b"", b"".join(tags))}
        return deliver(self, posted, lambda letters: message(letters | extra))

    deliver = Parties.deliver
    monkeypatch.setattr(attempt.Attempt, "_relay", noted)
    monkeypatch.setattr(Parties, "deliver", careless)
    assert leaks(vertical_job(), PARTY) == {"ids"}


@both_kinds
def test_without_the_mask_on_columns(vertical_job, monkeypatch, model):
    change(monkeypatch, masks, "column_mask", np.zeros_like)
    assert "columns" in leaks(vertical_job(model), PARTY)


def test_with_a_mask_on_columns_that_repeats(vertical_job, monkeypatch):
    mask = masks.column_mask
    monkeypatch.setattr(
        masks, "column_mask", lambda key, sweep, *a: mask(key, replace(sweep, batches_of=0), *a)
    )
    assert "columns" in leaks(vertical_job(), PARTY)


@both_kinds
@pytest.mark.parametrize("mask", ["v", "r"])
def test_without_a_mask_on_the_first_layers_errors(vertical_job, monkeypatch, model, mask):
    change(monkeypatch, masks, "block_masks", lambda m: replace(m, **{mask: np.zeros_like(getattr(m, mask))}))
    assert leaks(vertical_job(model, hidden=[2]) if model == "mlp" else vertical_job(), PARTY) & {
        "labels",
        "columns",
    }


@pytest.mark.parametrize("mask", ["values", "returns"])
def test_without_a_mask_on_the_later_layers(vertical_job, monkeypatch, mask):
    def blank(drawn):
        return replace(drawn, **{mask: [np.zeros_like(one) for one in getattr(drawn, mask)]})

    change(monkeypatch, masks, "layer_masks", blank)
    assert leaks(vertical_job("mlp"), PARTY) == {"labels", "columns"}


def test_without_the_mask_on_validation_scores(vertical_job, monkeypatch):
    change(monkeypatch, masks, "score_mask", np.zeros_like)
    assert "columns" in leaks(vertical_job(), PARTY)


def test_without_the_mask_on_validation_labels(vertical_job, monkeypatch):
    change(monkeypatch, Scoring, "_label_mask", np.zeros_like)
    assert leaks(vertical_job("poisson"), SERVER) == {"scores"}


def test_a_large_table_is_sampled_and_its_real_counts_are_reported(vertical_job):
    found = audit(vertical_job(rows=9000, batch_size=7000), quiet=True)
    assert "on 4,000 of 9,000 matched rows" in found.run and "9,000 ids" in found.revealed[0]
    assert not found.leaks


def test_a_job_that_cannot_train_is_refused_as_a_simulation_would(vertical_job):
    with pytest.raises(InputError, match="At least 20"):
        audit(vertical_job(rows=10), quiet=True)
    with pytest.raises(InputError, match="diverged"):
        audit(vertical_job("linear", learning_rate=50), quiet=True)
    job = vertical_job(rows=30)
    job["simulate"]["data"]["p1"].write_text("id,x\na,1\nb,2\n")
    with pytest.raises(InputError, match="no id in common"):
        audit(job, quiet=True)


def test_text_dates_gaps_and_a_class_too_rare_to_sample(vertical_job):
    job, rows = vertical_job(), range(40_000)
    label = "id;label;town\n" + "".join(f"{n};{'fraud' if n == 7 else 'fine'};t{n % 13}\n" for n in rows)
    other = "ID,since,spend\n" + "".join(f"{n},2020-01-{n % 28 + 1:02},{n % 97 or ''}\n" for n in rows)
    for path, text in zip(job["simulate"]["data"].values(), (label, other), strict=True):
        path.write_text(text)
    found = audit(job, quiet=True)
    assert "of 40,000" in found.run and not found.leaks
