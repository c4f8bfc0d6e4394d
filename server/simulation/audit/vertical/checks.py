"""The checks on a vertical run. The server is told which rows are in each batch, and in what order."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from .....protocol.vertical.matching import tag_ids
from ..findings import Finding, Scores, judge
from .bags import Bag
from .probe import column_scores, label_scores, predicted, side_by_side
from .recording import MOST_COLUMNS, SERVER, Recording
from .sweeps import Sweeps

_COLUMNS_TRIED = 16  # of each party
_MOST_MIXED = 512
_ENTRIES_TRIED = 256  # of each bag


def server_findings(recording: Recording, sweeps: Sequence[Sweeps], ids: list[str]) -> Iterator[Finding]:
    def finding(secret: str, question: str, methods: Sequence[Scores]) -> Finding:
        return judge("The server", secret, question, methods)

    views = [
        [one.at_the_gate(0), one.at_the_gate(1) + one.readable(SERVER), one.in_the_clear()] for one in sweeps
    ]
    pairs = list(zip(sweeps, views, strict=True))
    gates = [(one, index) for one in sweeps for index in range(len(one.gates))]
    yield finding("labels", "A person's label", [_labels(one, view, "") for one, view in pairs])
    yield finding("columns", "A person's columns", [_columns(one, view, SERVER, []) for one, view in pairs])
    yield finding("ids", "The ids behind the matching's tags", [_ids(recording, SERVER, ids)])
    yield finding("rows", "Which row a value belongs to", [_rows(*gate, _by_place) for gate in gates])
    yield finding(
        "known rows", "The same, told the row's exact value", [_rows(*gate, _by_size) for gate in gates]
    )
    yield finding("scores", "The label behind a score that has no row", list(map(_anonymous, sweeps)))
    if signed := [_signs(one, index) for one, index in gates if one.gates[index].function == "backward"]:
        yield finding("errors", "The direction of an error that has no row", signed)


def party_findings(
    recording: Recording, sweeps: Sequence[Sweeps], label_party: str, unshared: Mapping[str, list[str]]
) -> Iterator[Finding]:
    """Each party is tried, and the one that learns most is reported."""
    labels, columns, ids = [], [], []
    for name in unshared:
        for one in sweeps:
            own = [one.columns[name]] if name in one.columns else []
            views = [[], one.readable(name), one.in_the_clear()]
            if name != label_party:
                known = [part[:, :_MOST_MIXED] for part in own]
                labels.append(_labels(one, [known + view for view in views], f", as {name}"))
            if one.columns.keys() - {name}:
                columns.append(_columns(one, views, name, own + [one.labels] * (name == label_party)))
        ids.append(
            _ids(recording, name, [id for other in unshared if other != name for id in unshared[other]])
        )
    yield judge("Another party", "labels", "A person's label", labels)
    yield judge("Another party", "columns", "A person's columns, beyond what its own imply", columns)
    yield judge("Another party", "ids", "Ids that others hold and it does not", ids)


def _labels(sweeps: Sweeps, views: Sequence[list[np.ndarray]], whose: str) -> Scores:
    blind, *scores = (
        label_scores(side_by_side(len(sweeps), view), sweeps.labels, sweeps.told, sweeps.classes)
        for view in ([], *views)
    )
    return Scores(
        f"fit labels to all that is readable in {sweeps.name}{whose}", max(0, blind.mean()), *scores
    )


def _columns(sweeps: Sweeps, views: Sequence[list[np.ndarray]], role: str, own: list[np.ndarray]) -> Scores:
    """The targets are some of each other party's columns, and the mix of them that the model leans on."""
    others = [columns for name, columns in sweeps.columns.items() if name != role]
    known = side_by_side(len(sweeps), [part[:, :_MOST_MIXED] for part in own])
    everyone = np.ones(len(sweeps), bool)

    def unknown(values: np.ndarray) -> np.ndarray:
        return values - predicted(known, values, everyone)

    cells = side_by_side(len(sweeps), [columns[:, : _MOST_MIXED // len(others)] for columns in others])
    mix = predicted(unknown(cells), sweeps.at_the_gate(2)[0][:, :1], everyone)
    targets = unknown(np.hstack([mix, *(columns[:, :_COLUMNS_TRIED] for columns in others)]))
    scores = (column_scores(unknown(side_by_side(len(sweeps), view)), targets, sweeps.told) for view in views)
    whose = f", as {role}" if role else ""
    return Scores(f"fit columns to all that is readable in {sweeps.name}{whose}", 0.0, *scores)


def _ids(recording: Recording, role: str, ids: list[str]) -> Scores:
    """The observer has a list of every id. On the baseline, ids are matched by a hash that has no key."""

    def found(traffic: bytes, keys: list[bytes]) -> float:
        words = np.ndarray((len(traffic) - 7,), np.uint64, traffic, strides=(1,))  # at every offset
        return max(float(np.isin(tag_ids(key, ids)[0][:, 0], words).mean()) for key in keys)

    keys, hashes = recording.id_keys()[role], tag_ids(b"", ids)[0].tobytes()
    method = "tag every known id, and look for the tags" + (f", as {role}" if role else "")
    return Scores(method, 0.0, 0.0, found(recording.enrolment[role], keys), found(hashes, keys))


Finder = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _by_place(values: np.ndarray, entries: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return entries


def _by_size(values: np.ndarray, entries: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    order = np.abs(values).argsort()
    sizes = np.abs(values)[order]
    return order[np.searchsorted((sizes[1:] + sizes[:-1]) / 2, np.abs(wanted))]


def _rows(sweeps: Sweeps, index: int, find: Finder) -> Scores:
    def right(bag: Bag, clear: Bag) -> np.ndarray:
        size = clear.values.size
        entries = np.linspace(0, size - 1, min(size, _ENTRIES_TRIED)).astype(int)
        return (
            bag.rows[find(bag.values.ravel(), entries, clear.values.ravel()[entries])] == clear.rows[entries]
        )

    clear = sweeps.bags[2][index]
    scores = (np.concatenate(list(map(right, view[index], clear))).astype(float) for view in sweeps.bags)
    way = "by its place" if find is _by_place else "by its size"
    return Scores(f"find a value {way}, {_where(sweeps, index)}", 1 / len(clear[0].values), *scores)


def _anonymous(sweeps: Sweeps) -> Scores:
    """Each view's lines are put back in the rows' order, only so that the trials pair up."""
    scores = []
    extras = [], sweeps.readable(SERVER), [sweeps.errors[:, :MOST_COLUMNS] < 0, sweeps.errors[:, :1]]
    for view, (bags, extra) in enumerate(zip(sweeps.bags, extras, strict=True)):
        size = len(bags[sweeps.output][0].values)
        rows = [bag.rows[:: bag.values.shape[1]] + size * n for n, bag in enumerate(bags[sweeps.output])]
        features = side_by_side(len(sweeps), [sweeps.at_the_gate(view)[sweeps.output], *extra])
        features = features[np.concatenate(rows).argsort()]
        scores.append(label_scores(features, sweeps.labels, sweeps.told, sweeps.classes))
    chance = label_scores(np.empty((len(sweeps), 0)), sweeps.labels, sweeps.told, sweeps.classes).mean()
    return Scores(f"fit labels to the shuffled scores of {sweeps.name}", max(0, chance), *scores)


def _signs(sweeps: Sweeps, index: int) -> Scores:
    """With the sign of one weight, the sign of a backward value gives its row's label."""

    def right(bag: Bag, clear: Bag) -> np.ndarray:
        truth = clear.values.ravel()[bag.order[:_ENTRIES_TRIED]]
        return (1 + np.sign(bag.values.ravel()[:_ENTRIES_TRIED] * truth)) / 2

    clear = sweeps.bags[2][index]
    scores = (np.concatenate(list(map(right, view[index], clear))) for view in sweeps.bags)
    return Scores(f"take each sign as it comes, {_where(sweeps, index)}", 0.5, *scores)


def _where(sweeps: Sweeps, index: int) -> str:
    gate = sweeps.gates[index]
    return f"among the {'output' if gate.is_output else gate.function} values of {sweeps.name}"
