"""Which centre sends to which.

Two rules hold for every draw: no centre is the target of all the others, and no centre has the same
target two rounds running. Where no draw obeys them, there are fewer targets, or none.
"""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from random import Random

Targets = dict[str, list[str]]


def clusters_needed(targets: int, drawn_by: str) -> int:
    return 3 if targets == 1 else 2 * targets + (1 if drawn_by == "server" else 2)


def most_targets(clusters: int, drawn_by: str) -> int:
    return 0 if clusters < 3 else max(1, (clusters - (1 if drawn_by == "server" else 2)) // 2)


def draw_by_server(centres: Sequence[str], count: int, last: Mapping[str, list[str]], rng: Random) -> Targets:
    """Lay random matchings over each other, so that each centre hears as many as it tells."""
    targets: Targets = {centre: [] for centre in centres}
    for _ in range(min(count, most_targets(len(centres), "server"))):
        barred = {centre: {centre, *targets[centre], *last.get(centre, ())} for centre in centres}
        if (matching := _random_matching(centres, barred, rng)) is None:
            break
        for target, centre in matching.items():
            targets[centre].append(target)
    return targets


def public_order(centres: Sequence[str], last: Mapping[str, list[str]], rng: Random) -> list[str]:
    """The order in which each centre leaves out its successor when it draws alone.

    With three centres that leaves only the predecessor, so the order is the one that repeats no pair.
    """
    order = rng.sample(centres, len(centres))
    if len(order) == 3 and any(order[i - 1] in last.get(order[i], ()) for i in range(3)):
        order.reverse()
    return order


def choices_of(centre: str, order: Sequence[str], last: Collection[str]) -> list[str]:
    successor = order[(order.index(centre) + 1) % len(order)]
    return [other for other in order if other not in (centre, successor) and other not in last]


def draw_by_centre(
    centre: str, order: Sequence[str], count: int, last: Collection[str], rng: Random
) -> list[str]:
    choices = choices_of(centre, order, last)
    return rng.sample(choices, min(count, most_targets(len(order), "centres"), len(choices)))


def _random_matching(
    centres: Sequence[str], barred: Mapping[str, set[str]], rng: Random
) -> dict[str, str] | None:
    """A sender for each centre, avoiding barred pairs: a shuffle, mended along augmenting paths."""
    shuffled = rng.sample(centres, len(centres))
    sender_to = {
        target: centre
        for centre, target in zip(centres, shuffled, strict=True)
        if target not in barred[centre]
    }
    matched = set(sender_to.values())
    for start in (centre for centre in centres if centre not in matched):
        if not _augment(start, rng.sample(centres, len(centres)), barred, sender_to):
            return None
    return sender_to


def _augment(
    start: str, candidates: list[str], barred: Mapping[str, set[str]], sender_to: dict[str, str]
) -> bool:
    """Find `start` a target, moving other senders on to new ones where that is needed."""
    claimed_by: dict[str, str] = {}
    gives_up: dict[str, str | None] = {start: None}
    queue = deque([start])
    while queue:
        centre = queue.popleft()
        for target in candidates:
            if target in claimed_by or target in barred[centre]:
                continue
            claimed_by[target] = centre
            if target not in sender_to:
                moved: str | None = target
                while moved is not None:
                    sender_to[moved] = claimed_by[moved]
                    moved = gives_up[claimed_by[moved]]
                return True
            gives_up[sender_to[target]] = target
            queue.append(sender_to[target])
    return False
