from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from umbel.protocol.cluster import targets
from umbel.protocol.job import parse_job
from umbel.strategies.cluster.roster import Roster


def draw(drawn_by, centres, count, last, rng):
    if drawn_by == "server":
        return targets.draw_by_server(centres, count, last, rng)
    order = targets.public_order(centres, last, rng)
    return {c: targets.draw_by_centre(c, order, count, last.get(c, ()), rng) for c in centres}


def fleet(devices, min_group=3, **more):
    job = parse_job({"model": "m", "devices": devices, "min_group": min_group} | more)
    roster, names = Roster(), [f"d{index}" for index in range(devices)]
    roster.form_pods(dict.fromkeys(names, min_group), Random(0))
    return job, roster, names


@pytest.mark.parametrize("drawn_by", ["server", "centres"])
@pytest.mark.parametrize("churn", [0, 0.3])
def test_targets_obey_both_rules_for_every_fleet_size(drawn_by, churn):
    for size in [*range(3, 60), 167, 333]:
        rng, last = Random(size), {}
        count = rng.randint(1, 4)
        for _ in range(40 if size < 20 else 6):
            centres = [f"c{i}" for i in range(size) if i < 3 or rng.random() >= churn]
            drawn = draw(drawn_by, centres, count, last, rng)
            heard = Counter(target for chosen in drawn.values() for target in chosen)
            assert max(heard.values(), default=0) < len(centres) - 1
            for centre, chosen in drawn.items():
                assert len(set(chosen)) == len(chosen) and set(chosen) <= set(centres) - {centre}
                assert not set(chosen) & set(last.get(centre, ()))
                if not churn:
                    assert len(chosen) == min(count, targets.most_targets(size, drawn_by))
                    assert drawn_by == "centres" or heard[centre] == len(chosen)
            last = drawn


@settings(max_examples=60)
@given(st.integers(1, 4), st.integers(0, 200), st.floats(0, 0.3), st.randoms(use_true_random=False))
def test_clusters_are_at_least_three_unions_of_whole_pods(min_group, extra, churn, draws):
    job, roster, names = fleet(3 * min_group + extra, min_group)
    rng = Random(draws.random())
    assert sorted(name for pod in roster.pods for name in pod) == sorted(names)
    assert min(map(len, roster.pods)) >= min_group
    present = {name for name in names if rng.random() >= churn}
    clusters = roster.clusters(job, present, present, rng)
    assert sorted(name for cluster in clusters for name in cluster.members) == sorted(present)
    assert len(clusters) >= min(3, len(roster.groups(present, present)[0]))
    dealt = [pod for cluster in clusters for pod in cluster.pods]
    assert sorted(dealt) == sorted(pod for pod in roster.pods if set(pod) <= present)


@pytest.mark.parametrize("clusters", ["kept", "redrawn"])
@pytest.mark.parametrize("centres", ["kept", "redrawn"])
def test_clusters_and_centres_are_kept_only_on_request(clusters, centres):
    job, roster, names = fleet(36, clusters=clusters, centres=centres)
    rng, layouts, leaders = Random(1), set(), set()
    for _ in range(10):
        dealt = roster.clusters(job, names, names, rng)
        layouts.add(frozenset(frozenset(cluster.members) for cluster in dealt))
        leaders.add(frozenset(roster.centre_of(job, cluster, cluster.members, rng) for cluster in dealt))
    assert len(layouts) == 1 if clusters == "kept" else len(layouts) > 7
    assert len(leaders) == 1 if centres == "kept" else len(leaders) > 7


def isolated(sums, names):
    """The devices whose own value is a linear combination of the sums."""
    seen = np.array([[name in one for name in names] for one in sums], float)
    projection = np.linalg.pinv(seen) @ seen
    return {name for name, share in zip(names, np.diag(projection), strict=True) if share > 1 - 1e-6}


def sums_over_rounds(job, roster, names, rounds, churn, rng):
    for _ in range(rounds):
        present = {name for name in names if rng.random() >= churn}
        for cluster in roster.clusters(job, present, present, rng):
            yield {name for pod in cluster.pods for name in pod}


@pytest.mark.parametrize("devices", [9, 10, 12, 31, 48])
def test_no_combination_of_sums_isolates_a_device(devices):
    job, roster, names = fleet(devices)
    assert not isolated(list(sums_over_rounds(job, roster, names, 300, 0.15, Random(2))), names)
    job, roster, names = fleet(devices, min_group=1)
    assert isolated(list(sums_over_rounds(job, roster, names, 300, 0.15, Random(2))), names) == set(names)


@pytest.mark.parametrize("devices", [12, 13, 30])
def test_reforming_and_restoring_isolate_nobody_who_stayed(devices):
    job, roster, names = fleet(devices)
    rng, before, leaver = Random(3), sorted(roster.pods), roster.pods[0][0]
    sums = list(sums_over_rounds(job, roster, names, 80, 0.1, rng))
    assert roster.reform({leaver}, rng)
    stayed = [name for name in names if name != leaver]
    assert sorted(name for pod in roster.pods for name in pod) == sorted(stayed)
    sums += sums_over_rounds(job, roster, stayed, 80, 0.1, rng)
    assert roster.restore(names) and sorted(roster.pods) == before
    assert isolated(sums, names) <= {leaver}


def test_newcomers_form_pods_of_their_own():
    _, roster, _ = fleet(9)
    before = list(roster.pods)
    assert not roster.admit({"x": 3, "y": 3}, Random(0)) and roster.pods == before
    (new,) = roster.admit({"x": 3, "y": 3, "z": 3}, Random(0))
    assert sorted(new) == ["x", "y", "z"] and roster.pods == [*before, new]


def test_a_demanding_device_gets_a_larger_pod():
    roster, needs = Roster(), {f"d{index}": 3 for index in range(14)} | {"wary": 5}
    roster.form_pods(needs, Random(0))
    assert all(len(pod) >= needs[name] for pod in roster.pods for name in pod)
    assert sum(map(len, roster.pods)) == 15
