"""Laws of the ring, the chain, the plan and the matching of ids."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from umbel.protocol.errors import InputError, ProtocolError
from umbel.protocol.vertical import chain, ring
from umbel.protocol.vertical.functions import FUNCTIONS, LARGEST_VALUE
from umbel.protocol.vertical.job import VerticalJob
from umbel.protocol.vertical.matching import intersect, tag_ids
from umbel.protocol.vertical.plan import make_plan
from umbel.protocol.vertical.sweep import Sweep, windows

KEYS, SIZES = st.binary(min_size=32, max_size=32), st.integers(1, 9)
QUICK = settings(max_examples=40)


def exact_product(left, right):
    return (left.astype(object) @ right.astype(object)) % 2**64


@QUICK
@given(KEYS, SIZES, SIZES, SIZES, st.integers(1, 3))
def test_products_are_exact_modulo_2_to_the_64(key, rows, inner, columns, steps):
    left, right, errors = ring.masks(
        key, [(steps, rows, inner), (steps, inner, columns), (steps, rows, columns)]
    )
    assert (ring.matmul(left, right) == exact_product(left, right)).all()
    assert (ring.gradient(left, errors) == exact_product(left.swapaxes(1, 2), errors)).all()


@pytest.mark.parametrize("shape", [(32, 300, 32), (700, 33, 1)], ids=str)
@pytest.mark.parametrize("fill", [None, 2**64 - 1, 2**63, 2**63 - 1])
def test_products_are_exact_at_the_extremes(shape, fill):
    left, right = ring.masks(bytes(32), [shape[:2], shape[1:]])
    if fill:
        left[:], right[:] = fill, fill
    assert (ring.matmul(left, right) == left @ right).all()


@QUICK
@given(KEYS, st.floats(-500, 500), st.integers(8, 46))
def test_a_number_survives_encoding_and_sharing(key, value, bits):
    mask = ring.mask(key, (1,))
    share = ring.encode(np.array([value]), 2.0**bits) - mask
    assert abs(ring.decode(share + mask, 2.0**bits)[0] - value) <= 2.0 ** -(bits + 1)


@given(st.integers(-(2**56), 2**56), st.integers(-(2**62), 2**62), st.integers(0, 2**30))
def test_shrinking_shares_shrinks_their_sum_and_never_wraps(weight, part, numerator):
    shares = ring.lift(np.array([part, weight - part]))
    total = int(ring.shrink(shares, numerator / 2**30).view(np.int64).sum())
    assert (weight * numerator >> 30) - total in (0, 1)


@QUICK
@given(KEYS, st.lists(st.tuples(SIZES, SIZES), min_size=1, max_size=4))
def test_split_undoes_join_and_refuses_another_size(key, shapes):
    arrays = ring.masks(key, shapes)
    content = ring.join(arrays).tobytes()
    assert all((a == b).all() for a, b in zip(ring.split(content, shapes), arrays, strict=True))
    with pytest.raises(ProtocolError):
        ring.split(content[:-1], shapes)


@QUICK
@given(KEYS, SIZES, SIZES, SIZES, st.booleans())
def test_a_shuffle_can_be_undone_and_may_keep_rows_together(key, steps, rows, width, keep_rows):
    order = chain.entry_order(key, steps, rows, width, keep_rows)
    shuffle, values = (
        chain.Shuffle(order, chain.signs(key, order.shape)),
        ring.mask(key, (steps, rows, width)),
    )
    shuffled = np.stack([shuffle.apply(values[step], step) for step in range(steps)])
    assert (np.sort(order) == np.arange(rows * width)).all()
    assert (shuffle.undo_all(shuffled) == values).all()
    assert (shuffle.undo(shuffled[-1], steps - 1) == values[-1]).all()
    assert not keep_rows or not np.ptp(order.reshape(steps, rows, width) // width, axis=2).any()


def test_every_order_is_as_likely_as_another():
    _, counts = np.unique(chain.permutations(bytes(32), (24_000, 4)), axis=0, return_counts=True)
    assert len(counts) == 24 and abs(counts - 1000).max() < 130


def test_the_dither_has_its_deviation_and_no_bias():
    noise = chain.dither(bytes(32), (200_000,))
    assert abs(noise.mean()) < 2**-6 / 100 and noise.std() == pytest.approx(2**-6, rel=0.01)


def test_the_chain_depends_on_every_party_and_goes_on_from_any_number():
    parts = [bytes([n]) * 32 for n in range(4)]
    starts = {chain.first_number([*parts[:n], parts[3], *parts[n + 1 : 3]]) for n in range(3)}
    numbers = chain.numbers(chain.first_number(parts[:3]), 50)
    assert len(starts | set(numbers)) == 54 and chain.numbers(numbers[20], 30) == numbers[20:]


@pytest.mark.parametrize("name", [name for name, function in FUNCTIONS.items() if function.odd])
def test_a_secret_sign_passes_through_an_odd_function(name):
    z = np.linspace(0, 40, 4001)
    assert (FUNCTIONS[name].centred(-z) == -FUNCTIONS[name].centred(z)).all()


@given(st.integers(25, 10**7), st.integers(1, 3000), st.none() | st.floats(1e-7, 1e7), st.booleans())
def test_a_plan_fits_the_ring_or_is_refused(rows, width, rate, network):
    model = "mlp" if network else "logistic"
    job = VerticalJob(model=model, parties=["a", "b"], label_party="a", learning_rate=rate)
    try:
        plan = make_plan(job, rows, {"a": 0, "b": width}, "logistic", 1)
    except InputError as error:
        assert rate and "learning_rate" in str(error)
        return
    assert plan.feature_scale * plan.weight_scale * LARGEST_VALUE <= 2**56 * (1 + 1e-9)
    assert plan.steps >= 1 and plan.error_scales(plan.epochs).min() > 0
    if rows < 100_000:
        cut = windows(plan, Sweep(1, "train", 1, plan.steps * plan.batch, 1, False))
        assert [w.rows.start for w in cut] + [plan.steps * plan.batch] == [0] + [w.rows.stop for w in cut]


@QUICK
@given(KEYS, st.lists(st.sets(st.text("07 é", max_size=3)), min_size=2, max_size=4))
def test_matching_finds_the_intersection(key, sets):
    ids = [sorted(own) for own in sets]
    tagged = [tag_ids(key, own) for own in ids]
    found = intersect({str(party): tags for party, (tags, _) in enumerate(tagged)})
    for own, (_, rows), hits in zip(ids, tagged, found.values(), strict=True):
        assert {own[row] for row in rows[hits]} == set.intersection(*sets)
