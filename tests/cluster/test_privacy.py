"""What recorded traffic gives away. Each check also runs with its protection removed, and must then fail."""

from dataclasses import replace

import numpy as np
import pytest

from support.fleet import bench, blobs, examples
from umbel.client.cluster.learner import Learner
from umbel.protocol import codec, messages, primitives
from umbel.protocol.cluster import census, masks, ring
from umbel.protocol.cluster.messages import AVERAGE, CENSUS, TRAIN, Masked, Mix, Plan, Reveal, Seeds, Unmask
from umbel.protocol.messages import Refusal
from umbel.protocol.sealing import unseal


@pytest.fixture
def updates(monkeypatch):
    given, contribute = [], Learner.contribute

    def spy(self, *arguments):
        vector, score = contribute(self, *arguments)
        given.append(vector.copy())
        return vector, score

    monkeypatch.setattr(Learner, "contribute", spy)
    return given


def wire(run):
    bodies = [body for one in run.traffic for body in (one.request, one.reply)]
    return b"".join(codec.pack(body) for body in bodies)


def resembles(words, update):
    return np.abs(ring.decode(words) - update).max() < 1e-3


@pytest.mark.parametrize("protected", [True, False])
@pytest.mark.parametrize("settings", [{}, {"combine": "set", "min_group": 1}], ids=str)
def test_the_server_sees_no_update_and_no_clusters_sum(monkeypatch, updates, protected, settings):
    if not protected:
        monkeypatch.setattr(masks, "apply", lambda *_: None)
    run = bench(9, rounds=1, **settings).run()
    sent = [one.reply.vector for one in run.sent(Plan) if one.request.shape.task == TRAIN]
    assert any(resembles(words, update) for words in sent for update in updates) != protected
    sums = [words for one in run.sent(Unmask) for words in one.request.sums if words.size]
    assert any(np.abs(ring.decode(words)).max() < 100 for words in sums) != protected


@pytest.mark.parametrize("protected", [True, False])
def test_sums_and_results_pass_the_server_sealed(monkeypatch, protected):
    if not protected:
        monkeypatch.setattr(primitives, "encrypt", lambda key, nonce, data: bytes(data))
        monkeypatch.setattr(primitives, "decrypt", lambda key, nonce, data: data)
    results, take = [], Learner.take
    monkeypatch.setattr(Learner, "take", lambda self, *a: (results.append(a[0].tobytes()), take(self, *a)))
    run = bench(9, rounds=2).run()
    assert any(result in wire(run) for result in results) != protected
    bodies = [heard.parcel.body for one in run.sent(Mix) for heard in one.request.heard]
    words = [np.frombuffer(body, np.uint32, run.model.initial.size) for body in bodies]
    assert any(np.abs(ring.decode(one)).max() < 100 for one in words) != protected


@pytest.mark.parametrize("protected", [True, False])
def test_a_vector_that_is_left_out_stays_hidden_from_server_and_centre_together(
    monkeypatch, updates, protected
):
    """d00's vector arrives, but too late to count. The others reveal their pair masks with it."""
    if not protected:
        apply = masks.apply
        monkeypatch.setattr(masks, "apply", lambda laid, *a: apply(laid[1:] if len(laid) == 6 else laid, *a))
    run, late = bench(18, rounds=1), {}

    def fault(name, request):
        if name == "d00" and isinstance(request, Plan) and request.shape.task == TRAIN:
            late.update(plan=request, reply=run.devices[name].role.handle(request), update=updates[-1])
            return True

    run.fault = fault
    plan = run.run() and late["plan"]
    cards = {card.name: card for pod in plan.pods for card in pod}
    contributors = list(cards.values())
    vector, tally = late["reply"].vector.copy(), late["reply"].tally.copy()
    for name in cards.keys() - {"d00"}:  # the strongest case: every other member gives up its pair mask
        keyring = run.devices[name].role.seat.keyring
        masks.apply(
            masks.pair_masks(keyring, contributors, plan.serial, 1, cards.keys() - {"d00"}), tally, vector
        )
    assert resembles(vector, late["update"]) != protected


@pytest.mark.parametrize("protected", [True, False])
def test_a_centre_with_the_servers_help_cannot_unmask_one_member(monkeypatch, updates, protected):
    if not protected:
        monkeypatch.setattr(masks, "pair_masks", lambda *_: [])
    run, opened = bench(9, rounds=1).run(), []
    plans = {one.device: one for one in run.sent(Plan) if one.request.shape.task == TRAIN}
    for one in run.sent(Unmask):
        centre = run.devices[one.device].role.seat.keyring
        for name, sealed in one.request.seeds.items():
            plan, masked = plans[name].request, plans[name].reply
            if one.request.serial == plan.serial:
                card = run.devices[name].role.seat.keyring.card
                seeds = codec.unpack(Seeds, unseal(centre, card, sealed, "seeds", plan.serial))
                opened.append(masked.vector.copy())
                masks.apply([-seeds.own, *(-mask for mask in seeds.pairs)], masked.tally.copy(), opened[-1])
    assert len(opened) == 9
    assert any(resembles(words, update) for words in opened for update in updates) != protected


@pytest.mark.parametrize("protected", [True, False])
def test_row_counts_and_class_names_reach_the_server_only_as_totals(monkeypatch, protected):
    if not protected:
        monkeypatch.setattr(masks, "apply", lambda *_: None)
    data = [
        examples(blobs(50 + seed)[0], ["wolfsbane", "foxglove"][seed % 2 :][:1] * (50 + seed))
        for seed in range(9)
    ]
    run = bench(data, rounds=1).run()
    answers = [one.reply for one in run.sent(Plan) if one.request.shape.task == CENSUS]
    assert any(census.names_in(answer.tally[1:], 3, salt=1) for answer in answers) != protected
    assert any(answer.tally[0] < 1000 for answer in answers) != protected
    assert run.strategy.description.classes == ["foxglove", "wolfsbane", "unused_2"]


@pytest.mark.parametrize("protected", [True, False])
def test_the_final_average_opens_to_the_server_only_as_the_fleets(monkeypatch, protected):
    if not protected:  # a centre lays its pad alone, and so does the collector
        apply = masks.apply
        monkeypatch.setattr(masks, "apply", lambda laid, *a: apply([] if len(laid) == 1 else laid, *a))
    run = bench(9, rounds=1).run()
    plans = {one.device: one for one in run.sent(Plan) if one.request.shape.task == AVERAGE}
    sums = [
        sum((plans[name].reply.tally for name in one.request.seeds), one.reply.padded_masks)
        for one in run.sent(Unmask)
        if one.request.serial == plans[one.device].request.serial
    ]
    assert len(sums) == 3 and {words.dtype for words in sums} == {np.dtype(np.uint32)}
    assert any(np.abs(ring.decode(words)).max() < 100 for words in sums) != protected


def test_no_mask_and_no_nonce_is_used_twice(monkeypatch):
    laid, sealed, encrypt, apply = [], [], primitives.encrypt, masks.apply
    monkeypatch.setattr(primitives, "encrypt", lambda *a: (sealed.append(a[:2]), encrypt(*a))[1])
    monkeypatch.setattr(masks, "apply", lambda some, *a: (laid.extend(some), apply(some, *a)))
    for _ in range(2):
        bench(9, clusters="kept", centres="kept").run()
    assert len(set(sealed)) == len(sealed) > 100
    pads = [mask for mask in laid if laid.count(mask) > 1]  # laid by a centre, and again by the collector
    assert len(pads) == 2 * 2 * 3 * 6 and len(laid) > 400


class Stopped(BaseException):
    pass


@pytest.fixture
def waiting():
    """A device that has sent its masked vector, and the plan that it answered."""

    def fault(name, request):
        if isinstance(request, Reveal) and run.sent(Plan)[-1].request.shape.task == TRAIN:
            raise Stopped

    run = bench(18, fault=fault)
    with pytest.raises(Stopped):
        run.run()
    sent = run.sent(Plan)[-1]
    assert isinstance(sent.reply, Masked)
    device, attempt = run.devices[sent.device], run.strategy._fleet.attempt
    own = next(i for i, pod in enumerate(sent.request.pods) if sent.device in [card.name for card in pod])
    return (
        sent.device,
        sent.request,
        own,
        lambda m: messages.decode(device.handle(messages.encode(m, attempt))),
    )


def test_a_device_reveals_its_seeds_only_once(waiting):
    name, plan, own, ask = waiting
    assert not isinstance(ask(Reveal(plan.serial, [0, 1], name)), Refusal)
    assert isinstance(ask(Reveal(plan.serial, [own], name)), Refusal)


def test_a_device_that_was_left_out_reveals_nothing(waiting):
    name, plan, own, ask = waiting
    assert isinstance(ask(Reveal(plan.serial, [1 - own], name)), Refusal)


def test_a_device_refuses_an_old_plan_a_small_pod_and_a_swapped_key(waiting):
    name, plan, own, ask = waiting
    assert "earlier exchange" in ask(plan).reason
    me = next(card for card in plan.pods[own] if card.name == name)
    others = [card for card in plan.pods[own] if card.name != name]
    assert "pod of under 3" in ask(replace(plan, serial=50, pods=[[me, others[0]]])).reason
    assert "twice" in ask(replace(plan, serial=51, pods=[[me, others[0], others[0]]])).reason
    swapped = replace(others[1], session=primitives.PrivateKey(b"s" * 32).public)
    assert "swapped" in ask(replace(plan, serial=52, pods=[[me, others[0], swapped]])).reason
    assert isinstance(ask(replace(plan, serial=53)), Masked)
