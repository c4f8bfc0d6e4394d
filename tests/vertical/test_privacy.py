"""What each role can get from the traffic that it sees.

Every test is an attack on a recording. It runs twice: it must fail against the protocol, and succeed once
the protection that stops it is taken out.
"""

import dataclasses
import os
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from vertical.harness import Federation, make_columns
from vertical.reference import Reference

from umbel.client import device
from umbel.client.vertical import enrolment, shares
from umbel.client.vertical.peers import Peers
from umbel.protocol import primitives, sealing
from umbel.protocol.sealing import Sealed
from umbel.protocol.vertical import chain, masks, matching, ring
from umbel.protocol.vertical import messages as m
from umbel.strategies.vertical import parties

NETWORK = {"model": "mlp", "hidden": [6, 5]}
MODELS = pytest.mark.parametrize("model", [{}, NETWORK], ids=["logistic", "network"])


@pytest.fixture(params=[False, True], ids=["protected", "control"])
def remove(request, monkeypatch):
    """`remove(owner, name, substitute)` acts only in the control, and says whether it did."""

    def act(owner, name, substitute):
        if request.param:
            monkeypatch.setattr(owner, name, substitute)
        return request.param

    return act


@pytest.fixture
def opened(monkeypatch):
    """The content of the letters that each party opens, by party and subject."""
    letters, genuine = defaultdict(list), Peers.open

    def spy(self, sender, letter, *labels):
        letters[self.name, labels[0]].append(content := genuine(self, sender, letter, *labels))
        return content

    monkeypatch.setattr(Peers, "open", spy)
    return letters


def record(columns=None, how=None, **settings):
    settings = {"epochs": 2, "batch_size": 32} | settings
    return Federation(columns or make_columns(), settings, record=True, **how or {}).run()


def leaves(value, kind):
    if isinstance(value, kind):
        yield value
    elif dataclasses.is_dataclass(value) or isinstance(value, dict):
        for part in (value if isinstance(value, dict) else vars(value)).values():
            yield from leaves(part, kind)


def fields(federation, party, name):
    both = [side for each in federation.traffic if each.party == party for side in (each.request, each.reply)]
    return [value for side in both if (value := getattr(side, name, None)) is not None]


def words(pieces):
    return np.concatenate([np.frombuffer(bytes(piece), np.uint64) for piece in pieces])


def received(federation, opened, party):
    """Every ring element that a party is sent, by the server or in a letter."""
    arrays = [
        a for each in federation.traffic if each.party == party for a in leaves(each.request, np.ndarray)
    ]
    letters = [
        c for (to, subject), own in opened.items() if to == party and subject != "distinct rows" for c in own
    ]
    return words([*(array for array in arrays if array.dtype == np.uint64), *letters])


def readable(values):
    """Every true value is below 2^56, and one masked value in 128 is by chance."""
    small = np.abs(values.view(np.int64).astype(float)) < 2.0**56
    return small.sum() > small.size / 128 + 6 * np.sqrt(small.size / 128) + 2


def zeros(*arguments):
    return np.zeros(next(each for each in arguments if isinstance(each, tuple)), np.uint64)


def zeroing(function, *names):
    def substitute(*arguments):
        drawn = function(*arguments)
        for array in (a for name in names for a in leaves(_as_dict(getattr(drawn, name)), np.ndarray)):
            array[:] = 0
        return drawn

    return substitute


def _as_dict(value):
    return dict(enumerate(value)) if isinstance(value, list) else value


def in_order(_, shape):
    return np.broadcast_to(np.arange(shape[-1]), shape).copy()


def no_signs(_, shape):
    return np.ones(shape, np.uint64)


def seen(federation, kind="forward", layer=None):
    layer = len(federation.plan.layers) - 1 if layer is None else layer
    return [s.values for s in federation.sightings if (s.kind, s.layer) == (kind, layer) and s.values.any()]


def related(one, other):
    return abs(np.corrcoef(np.ravel(one), np.ravel(other))[0, 1]) > 0.5


# The server's view


def test_the_server_never_sees_the_seed(remove):
    remove(primitives, "encrypt", lambda key, nonce, data: bytes(data))
    control = remove(primitives, "decrypt", lambda key, nonce, data: data)
    federation = record()
    everything, states = (
        b"".join(e.raw for e in federation.traffic),
        [federation.member(n).state for n in ("bank", "shop")],
    )
    assert [state.contribution[:32] in everything for state in states] == [control] * 2
    start = chain.first_number(state.contribution[:32] for state in states)
    assert not any(secret in everything for secret in [states[0].id_key, *chain.numbers(start, 50)])


def test_the_server_sees_no_id_column_name_or_class(remove):
    def bare(_, ids):
        tags = np.frombuffer("".join(ids).encode(), np.uint64).reshape(-1, 2)
        return tags[(rows := np.lexsort(tags.T[::-1]))], rows

    control = remove(enrolment, "tag_ids", bare)
    columns = make_columns()
    columns["bank"]["label"] = np.array(["repaid", "defaulted"])[columns["bank"]["label"]]
    for table in columns.values():
        table["id"] = [f"{row:08d}customer" for row in range(200)]
    everything = b"".join(each.raw for each in record(columns).traffic)
    assert (b"customer" in everything) == control
    assert not any(word in everything for word in [b"repaid", b"defaulted", b"shop_0", b"bank_0"])


def test_the_server_cannot_recognise_ids_that_it_has_tagged_itself(remove):
    control = remove(enrolment, "tag_ids", lambda _, ids: matching.tag_ids(bytes(32), ids))
    its_own, real = (words(fields(record(epochs=1), "shop", "tags")) for _ in range(2))
    assert np.isin(real, its_own).any() == control


@MODELS
def test_the_server_cannot_tell_which_row_of_a_batch_a_value_is(remove, model):
    genuine = chain.entry_order
    control = remove(chain, "entry_order", lambda *a, **k: np.sort(genuine(*a, **k)))
    federation = record(make_columns(rows=600), epochs=1, **model)
    sizes = [np.abs(np.stack(each)[1:]) for each in (seen(federation), Reference(federation).outputs)]
    assert related(*sizes) == control


def test_the_server_cannot_tell_which_rows_are_in_a_batch(remove):
    """The rows with the first ids have extreme values, which show in any bag that holds them."""
    control = remove(chain, "row_order", lambda _, rows: np.arange(rows))
    columns = make_columns(rows=640, strength=6)
    for name in "bank", "shop":
        for column in set(columns[name]) - {"id", "label"}:
            columns[name][column][320:] /= 20
    sizes = np.abs(seen(record(columns, validation=0.0))).mean(axis=(1, 2))[20:]
    assert related(sizes, np.arange(20) < 10) == control


def test_the_server_cannot_tell_which_class_a_value_favours(remove):
    control = remove(chain, "signs", no_signs)
    columns = make_columns(rows=600)
    columns["bank"]["label"] = np.arange(600) % 10 == 0
    assert (abs(np.sign(seen(record(columns))).mean()) > 0.3) == control


def test_the_server_cannot_name_a_softmax_class(remove):
    control = remove(chain, "permutations", in_order)
    columns = make_columns("softmax", rows=600)
    columns["bank"]["label"][np.arange(600) % 5 > 0] = 2
    federation = record(columns, model="softmax")
    for kind in "forward", "scores":
        assert ((np.concatenate(seen(federation, kind)).argmax(axis=1) == 2).mean() > 0.5) == control


def test_the_server_cannot_tell_which_hidden_unit_a_value_is(remove):
    control = remove(chain, "permutations", in_order)
    columns = make_columns(rows=600, widths=(0, 1))
    values = np.concatenate(seen(record(columns, learning_rate=0.01, **NETWORK), layer=0))
    assert (np.median(np.abs(np.corrcoef(values.T))) > 0.5) == control


def test_the_server_cannot_group_equal_rows(remove):
    control = remove(chain, "dither", lambda _, shape: np.zeros(shape))
    columns = make_columns(widths=(1, 1))
    columns["bank"]["bank_0"], columns["shop"]["shop_0"] = np.arange(200) % 2, np.arange(200) % 3
    federation = record(columns, {"consents": ["few-rows"]})
    for kind in "forward", "scores":
        assert (len(np.unique(np.abs(seen(federation, kind)[-1]))) <= 6) == control


def test_backward_values_do_not_give_away_the_output_weights(remove):
    """They are error x weight. Exact, their ratios within a row repeat in every row."""
    control = remove(chain, "dither", lambda _, shape: np.zeros(shape))
    logs = np.log(np.abs(seen(record(model="mlp", hidden=[2]), "backward", 0)[0].ravel()))
    ratios = np.sort(np.abs(logs[:, None] - logs)[np.triu_indices(len(logs), 1)])
    assert ((ratios[24:] - ratios[:-24]).min() < 1e-6) == control


def test_backward_values_do_not_give_away_labels(remove):
    """With one hidden unit the sign of a backward value is that of the row's error."""
    control = remove(chain, "signs", no_signs)
    columns = make_columns(rows=600)
    columns["bank"]["label"] = np.arange(600) % 10 == 0
    federation = record(columns, model="mlp", hidden=[1], epochs=1, learning_rate=0.01)
    assert (abs(np.sign(seen(federation, "backward", 0)).mean()) > 0.3) == control


def test_the_server_cannot_read_a_column_from_one_share(remove, monkeypatch):
    """The first share is +-(U l + p3 - X l), shuffled. The server knows all but `X`, and tries each."""
    control, secrets, genuine = remove(Peers, "zero", zeros), [], parties.server_secret
    monkeypatch.setattr(parties, "server_secret", lambda *keys: secrets.append(genuine(*keys)) or secrets[-1])
    columns = make_columns(widths=(0, 1))
    columns["shop"]["shop_0"] = np.arange(200) % 2
    federation = record(columns, {"consents": ["few-rows"]}, learning_rate=0.1)
    candidates = ring.lift(np.unique(federation.member("shop").rows.features, axis=0))
    known = fields(federation, "shop", "deal")[0].forward[0]
    guesses = known - (candidates @ masks.partner_share(secrets[0], federation.plan, "shop", 1, 0)).T
    share = fields(federation, "shop", "share")[0]
    assert np.isin(guesses, [share, -share]).sum() == (32 if control else 0)


def test_the_server_cannot_read_the_validation_labels(remove):
    control = remove(Peers, "mask", zeros)
    assert readable(words(fields(record(), "bank", "label_terms"))) == control


def test_a_stolen_share_is_of_no_use_to_the_server(remove):
    """The server knows the partner's working share, which completes the owner's."""
    control = remove(shares, "rerandomised", lambda plan, peers, own, epoch: dict(own))
    federation = record(make_columns(widths=(0, 30)))
    known = federation.member("bank").state.course.shares["block/shop"]
    assert readable(federation.saved_shares("shop")["block/shop"] + known) == control


def test_the_server_sees_no_prediction_and_no_opened_weight(remove):
    remove(primitives, "encrypt", lambda key, nonce, data: bytes(data))
    control = remove(primitives, "decrypt", lambda key, nonce, data: data)
    federation = record(how={"consents": ["predict", "open"]})
    federation.sightings.clear()
    for task in "predict", "open":
        federation.run(dataclasses.replace(federation.job, task=task))
    assert not federation.sightings and not federation.devices["shop"].store.get("predictions.csv")
    weights = federation.member("shop").state.piece.weights.tobytes()
    assert any(weights in each.raw for each in federation.traffic) == control


# A party's view

MASKS = {
    "columns": ("column_mask", lambda _, sweep, window, width: zeros(window.shape(width))),
    "activations": ("block_masks", zeroing(masks.block_masks, "r")),
    "score terms": ("score_mask", zeros),
}


@MODELS
@pytest.mark.parametrize("hidden", MASKS)
def test_all_that_a_party_is_sent_is_masked(remove, opened, model, hidden):
    control = remove(masks, *MASKS[hidden])
    federation = record(make_columns(widths=(3, 4, 2)), l2=0.01, **model)
    leaks = {name: readable(received(federation, opened, name)) for name in federation.devices}
    assert leaks["shop"] if control else not any(leaks.values())


def test_an_owner_cannot_read_the_errors_and_so_the_labels(remove, opened):
    """It has the chain, so it undoes the shuffle and adds `D`, as it must to take its step."""
    control = remove(masks, "block_masks", zeroing(masks.block_masks, "v"))
    orders, genuine = [], chain.Shuffle.undo
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chain.Shuffle, "undo", lambda self, *a: orders.append(self) or genuine(self, *a))
        federation = record(make_columns(widths=(0, 4)), epochs=1)
    results = np.stack(fields(federation, "shop", "result"))
    corrections = words(opened["shop", "corrections"])[-results.size :].reshape(results.shape)
    assert readable(orders[-1].undo_all(results) + corrections) == control


def test_an_owner_cannot_read_its_weights(remove):
    def without_l(*arguments):
        return zeroing(genuine, "shares")(*arguments)

    genuine = masks.block_masks
    remove(masks, "partner_share", lambda _, plan, owner, *a: zeros(plan.block_shape(owner)))
    control = remove(masks, "block_masks", without_l)
    federation = record(make_columns(widths=(0, 30)))
    assert readable(federation.member("shop").state.course.shares["block/shop"]) == control


@pytest.mark.parametrize(("mask", "part"), [("values", "inputs"), ("weights", "weights")])
def test_the_pair_cannot_read_hidden_values_or_later_weights(remove, mask, part):
    control = remove(masks, "layer_masks", zeroing(masks.layer_masks, mask))
    federation = record(**NETWORK)
    for name in "bank", "shop":
        tape = federation.member(name).state.course.progress.tape
        assert readable(getattr(tape, part)[1][:, :-1]) == control


def test_the_label_party_gets_a_prediction_and_not_each_partys_part(remove, opened, monkeypatch):
    control, own = remove(Peers, "zero", zeros), []
    federation = record(make_columns(widths=(0, 3, 3)), {"consents": ["predict"]})
    genuine = masks.block_masks
    monkeypatch.setattr(masks, "block_masks", lambda *a: own.append(genuine(*a)) or own[-1])
    opened.clear()
    federation.run(dataclasses.replace(federation.job, task="predict"))
    masked, drawn = words(opened["bank", "E"][-1:]).reshape(200, 3), own[-1]
    its_part = masked @ drawn.shares[0] - drawn.p3[0]
    assert readable(words(opened["bank", "scores"][-1:]) + its_part.ravel()) == control


# Nothing twice


def interrupted(**settings):
    """A run that loses a party in its second epoch, and resumes. Its secrets are a deployment's."""
    saves, lost = [], []

    def lose(party, request):
        saves.extend([party] * isinstance(request, m.Save))
        if saves and not lost and getattr(request, "result", None) is not None:
            lost.append(party)
            return True

    settings |= {"epochs": 4, "batch_size": 32, "l2": 0.01}
    federation = Federation(make_columns(widths=(3, 4, 2)), settings, record=True, lose=lose)
    for party in federation.devices.values():
        party.profile = dataclasses.replace(party.profile, simulation_seed=None)
    assert len({each.attempt for each in federation.run().traffic}) == 2
    return federation


def near_repeats(values):
    """A mask that hides two small numbers leaves two words close together. Chance seldom does."""
    return (np.diff(np.sort(values)) < 2**20).sum()


@MODELS
@pytest.mark.parametrize("reshuffle_every", [1, 2])
@pytest.mark.parametrize("fault", ["in a run", "across a resume"])
def test_no_mask_is_used_twice(remove, opened, model, reshuffle_every, fault):
    if fault == "in a run":
        genuine = masks.column_mask
        control = remove(
            masks, "column_mask", lambda key, sweep, *a: genuine(key, SimpleNamespace(batches_of=0), *a)
        )
    else:
        keys = SimpleNamespace(urandom=lambda size: b"k" * size)
        control = remove(parties, "os", keys) and remove(device, "os", keys)
    federation = interrupted(reshuffle_every=reshuffle_every, **model)
    if not control:
        for name in federation.devices:
            assert near_repeats(received(federation, opened, name)) <= 2
        replies = [each.reply for each in federation.traffic if not isinstance(each.reply, m.Tags)]
        assert near_repeats(words(a for reply in replies for a in leaves(reply, np.ndarray))) <= 2
    assert (near_repeats(words(opened["bank", "E"])) > 100) == control


@MODELS
def test_no_stream_serves_two_purposes(remove, monkeypatch, model):
    """Finer than the traffic can show: each key is drawn by one name and in one shape, in one attempt."""
    genuine, uses = ring.derive, defaultdict(set)
    control = remove(ring, "derive", lambda key, *labels: genuine(key, *labels[:-1]))
    draw = ring.mask

    def spy(secret, shape, *labels):
        uses[ring.derive(secret, *labels)].add((shape, labels))
        return draw(secret, shape, *labels)

    monkeypatch.setattr(ring, "mask", spy)
    interrupted(**model)
    assert len(uses) > 50 and (max(map(len, uses.values())) > 1) == control


def test_no_nonce_is_used_twice(remove):
    fixed = SimpleNamespace(urandom=lambda size: bytes(size) if size == 12 else os.urandom(size))
    control = remove(sealing, "os", fixed)
    nonces = [letter.nonce for each in interrupted().traffic for letter in leaves(each.reply, Sealed)]
    assert len(nonces) > 50 and (len(set(nonces)) < len(nonces)) == control
