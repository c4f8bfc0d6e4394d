"""Pods, and clusters as unions of them.

A pod contributes whole or not at all, and keeps its members from round to round. So any combination of
the sums seen over any number of rounds gives all devices of a pod the same weight.
"""

from collections.abc import Collection, Mapping, Sequence
from random import Random

Pod = list[str]


def form(needs: Mapping[str, int], rng: Random) -> tuple[list[Pod], list[str]]:
    """Random pods, each as large as its most demanding device needs, and the devices left over."""
    waiting = sorted(rng.sample(sorted(needs), len(needs)), key=needs.__getitem__, reverse=True)
    pods: list[Pod] = []
    left: list[str] = []
    start = 0
    while start < len(waiting):
        size = needs[waiting[start]]
        if start + size <= len(waiting):
            pods.append(waiting[start : start + size])
            start += size
        else:
            left.append(waiting[start])
            start += 1
    return pods, left


def absorb(pods: Sequence[Pod], left: Sequence[str], needs: Mapping[str, int]) -> list[Pod]:
    """Add each device left over to the smallest pod that is then large enough for it."""
    pods = [list(pod) for pod in pods]
    for name in left:
        if large_enough := [pod for pod in pods if len(pod) + 1 >= needs[name]]:
            min(large_enough, key=len).append(name)
    return pods


def deal(
    groups: Sequence[Pod], able: Collection[int], count: int, placed: Mapping[int, int], rng: Random
) -> list[int]:
    """A cluster for each group. Those in `placed` keep theirs.

    The groups that are `able` to contribute are spread evenly first, then the others.
    """
    place = dict(placed)
    order = sorted(rng.sample(range(len(groups)), len(groups)), key=lambda index: index not in able)
    loads = [[0, 0] for _ in range(count)]  # groups that contribute, and devices

    def load(index: int) -> None:
        loads[place[index]][0] += index in able
        loads[place[index]][1] += len(groups[index])

    for index in place:
        load(index)
    turn: list[int] = []
    for index in (index for index in order if index not in placed):
        if not turn:
            lightest = min(loads)[0]
            turn = [cluster for cluster in range(count) if loads[cluster][0] == lightest]
            turn.sort(key=loads.__getitem__, reverse=True)
        place[index] = turn.pop()
        load(index)
    return [place[index] for index in range(len(groups))]
