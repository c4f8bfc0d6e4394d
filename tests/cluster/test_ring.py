import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from umbel.protocol.cluster import census, masks, mixing, ring
from umbel.protocol.cluster.masks import Mask
from umbel.protocol.errors import InputError
from umbel.protocol.keys import Keyring

STEP = 2.0**-ring.FRACTION_BITS


@given(st.integers(1, 10_000), st.booleans(), st.floats(-1, 1), st.sampled_from([np.float32, np.float64]))
def test_the_largest_values_add_up_without_wrapping(terms, wide, share, dtype):
    value = dtype(share * ring.limit(terms, wide) * 0.9999)
    words = ring.encode([value], terms, wide)
    total = ring.decode(words * words.dtype.type(terms))[0]
    assert abs(total - float(value) * terms) <= terms * STEP / 2 + abs(total) * 1e-12


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 400.0, -400.0])
def test_a_value_that_could_wrap_is_refused(value):
    with pytest.raises(OverflowError):
        ring.encode(np.array([0, value, 1], np.float32), 6, wide=False)


@given(st.integers(0, 70_000), st.booleans())
def test_a_mask_is_removed_by_its_negative(size, wide):
    original = np.arange(size, dtype=ring.word(wide))
    tally, vector = np.zeros(3, np.uint64), original.copy()
    masks.apply([Mask(b"a" * 32), Mask(b"b" * 32, adds=False)], tally, vector)
    assert tally.all() and (vector == original).sum() <= 1
    masks.apply([Mask(b"b" * 32), -Mask(b"a" * 32)], tally, vector)
    assert not tally.any() and np.array_equal(vector, original)


def test_the_masked_sum_is_the_plain_one_for_every_pattern_of_drop_outs():
    rng = np.random.default_rng(0)
    rings = [Keyring(f"d{i}", rng.bytes(32), rng.bytes(32), b"fleet", b"attempt") for i in range(7)]
    cards, own = [one.card for one in rings], [Mask(rng.bytes(32)) for _ in rings]
    plain = ring.encode(rng.normal(size=(7, 50)) * 30, 7, wide=False)
    masked = plain.copy()
    for keyring, mask, vector in zip(rings, own, masked, strict=True):
        masks.apply([mask, *masks.pair_masks(keyring, cards, 5, 2)], vector)
    for pattern in itertools.product([False, True], repeat=7):
        arrived = np.flatnonzero(pattern)
        total = masked[arrived].sum(axis=0, dtype=np.uint32)
        for index in arrived:
            revealed = masks.pair_masks(rings[index], cards, 5, 2, but={cards[i].name for i in arrived})
            masks.apply([-mask for mask in [own[index], *revealed]], total)
        assert np.array_equal(total, plain[arrived].sum(axis=0, dtype=np.uint32))


def summed(*values):
    return ring.encode([sum(values)], 1, wide=False), len(values)


def test_the_mean_counts_each_device_once():
    assert mixing.mix([summed(1, 1, 1, 1, 1, 1), summed(4, 4, 4)], "mean", 0.2) == pytest.approx(2)


@pytest.mark.parametrize(("rule", "expected"), [("median", 2), ("trimmed_mean", 3)])
def test_ranking_rules_ignore_outliers(rule, expected):
    sums = [summed(1, 1), summed(2), summed(6, 6, 6), summed(900), summed(-900)]
    assert mixing.mix(sums, rule, 0.2) == pytest.approx(expected)


def test_ranking_rules_take_the_mean_of_two():
    assert mixing.mix([summed(1, 1, 1), summed(5)], "median", 0.2) == pytest.approx(2)


names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=30)


@given(st.lists(names, min_size=1, max_size=40, unique=True), st.randoms(use_true_random=False))
def test_the_census_gives_the_union_of_class_names(classes, rng):
    held = [rng.sample(classes, rng.randint(1, len(classes))) for _ in range(9)]
    total = sum(census.tabulate(own, len(classes), salt=3) for own in held)
    assert census.names_in(total, len(classes), salt=3) == sorted(set().union(*held))


def test_the_census_gives_nothing_rather_than_a_wrong_answer():
    assert census.names_in(census.tabulate(map(str, range(500)), 3, 1), 3, 1) is None
    with pytest.raises(InputError, match="over 120 bytes"):
        census.tabulate(["x" * 121], 3, 1)
