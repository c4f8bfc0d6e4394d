"""The checks on a cluster run.

The totals allow a role to know a group of devices, but not to tell its members apart. So their bound is
exact: it is the score of the best guess that is the same for all of a group. For the server the group is the
whole fleet, and for a centre it is a pod of at least the default size.
"""

from collections.abc import Iterator

import numpy as np

from .....protocol.cluster.job import DEFAULT_MIN_GROUP
from ..findings import Finding, Scores, judge
from .labels import read_classes
from .recording import CENTRE, CENTRES, SERVER, Reading, Recording
from .solving import Updates, means

_ROLES = {
    SERVER: "The server",
    CENTRE: "A centre, over all rounds",
    CENTRES: "The server, if every centre passed on what it decrypts",
}


def findings(recording: Recording) -> Iterator[Finding]:
    updates = Updates(recording)
    pods = _pods(recording, updates.names.tolist())
    for role, title in _ROLES.items():
        readings = recording.views[role] + (recording.views[SERVER] if role == CENTRES else [])
        others = (updates.names != recording.centre) | (role != CENTRE)
        own = [
            Reading("own", {turn: 1}, update)
            for turn, update in recording.updates.items()
            if role == CENTRE and turn[1] == recording.centre
        ]
        guess = updates.solve(updates.readable(readings) + own)
        groups = pods * (role != SERVER)
        labels = _labels(recording, updates, guess, groups, others)
        yield judge(title, "labels", "How a device's mix of labels differs from the fleet's", labels)
        update = _update(updates, guess, groups, others)
        yield judge(title, "update", "A device's update in a round", [update])
        sender = _sender(updates, guess, pods, others)
        yield judge(title, "sender", "Which of two devices of a pod made an update", [sender])


def _labels(
    recording: Recording, updates: Updates, guess: np.ndarray, groups: np.ndarray, others: np.ndarray
) -> Iterator[Scores]:
    """An untrained model shows labels best, and a long run averages noise away, so both are tried."""
    assert recording.labels
    shares = np.array([recording.labels.shares[name] for name in updates.names])[others]
    shares -= shares.mean(axis=0)
    # Who answered in which round is no secret, and must not tell the devices of a pod apart.
    whole = np.array(
        [
            all((serial, mate) in recording.updates for mate in recording.pods[name])
            for serial, name in recording.updates
        ]
    )

    def classes(values: np.ndarray, rounds: int | None, last: int) -> np.ndarray:
        mixes = np.zeros((len(updates.names), shares.shape[1]))
        for round in np.unique(updates.round[whole])[:rounds]:
            rows = whole & (updates.round == round)
            found = read_classes(values[rows], recording.signatures[int(updates.serials[round])][:, -last:])
            apart = found - found.mean(axis=0)
            if (size := np.linalg.norm(apart)) > 1e-5 * np.linalg.norm(found):  # less is rounding
                mixes[updates.device[rows]] += apart / size
        mixes = mixes[others]
        return mixes - mixes.mean(axis=0)

    totals = _explained(shares, means(shares, groups[others]))
    for when, rounds in ("all rounds", None), ("the first round", 1):
        for what, last in ("updates", guess.shape[1]), ("output biases", recording.labels.outputs):
            found = (_explained(shares, classes(view, rounds, last)) for view in (guess, updates.values))
            yield Scores(f"match the solved {what} of {when} to each class's gradient", 0.0, totals, *found)


def _update(updates: Updates, guess: np.ndarray, groups: np.ndarray, others: np.ndarray) -> Scores:
    rows = others[updates.device]
    truth, cells = updates.values[rows], (updates.round * len(groups) + groups[updates.device])[rows]
    views = means(truth, cells), guess[rows], truth
    return Scores("solve all the sums of all rounds together", 0.0, *(_explained(truth, v) for v in views))


def _sender(updates: Updates, guess: np.ndarray, pods: np.ndarray, others: np.ndarray) -> Scores:
    """The observer is shown both updates. Where its guesses for the two are the same, it tosses a coin."""
    cells, known = updates.round * len(pods) + pods[updates.device], others[updates.device]
    order = np.flatnonzero(known)[cells[known].argsort(kind="stable")]
    paired = cells[order[1:]] == cells[order[:-1]]
    first, second = order[1:][paired], order[:-1][paired]
    gaps = updates.values[first] - updates.values[second]

    def right(values: np.ndarray) -> float:
        agreement = np.mean((values[first] - values[second]) * gaps, axis=1)
        return 0.5 + float(np.sum(np.sign(agreement) * (np.abs(agreement) > 1e-6))) / max(1, 2 * len(gaps))

    return Scores("compare each update with the solved ones", 0.5, 0.5, right(guess), right(updates.values))


def _explained(truth: np.ndarray, guess: np.ndarray) -> float:
    """The share of the truth's variation that the guess accounts for, once it is given its best scale."""
    sizes = np.sum(truth**2) * np.sum(guess**2)
    return float(max(0, np.sum(truth * guess)) ** 2 / sizes) if sizes > 1e-20 else 0.0


def _pods(recording: Recording, names: list[str]) -> np.ndarray:
    """A number for each device's pod. Pods below the default size are joined: they promise too little."""
    groups: list[list[str]] = [[]]
    for pod in sorted({recording.pods[name] for name in names}):
        groups += [[]] if len(groups[-1]) >= DEFAULT_MIN_GROUP else []
        groups[-1] += pod
    if len(groups[-1]) < DEFAULT_MIN_GROUP and len(groups) > 1:
        groups[-2:] = [groups[-2] + groups[-1]]
    number = {name: index for index, group in enumerate(groups) for name in group}
    return np.array([number[name] for name in names])
