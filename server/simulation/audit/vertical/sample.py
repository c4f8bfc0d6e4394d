"""The rows that an audit runs on: some that every party holds, and made-up ids that only one does."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from random import Random

import numpy as np

from .....client.data import Table, ids
from .....protocol.vertical.job import VerticalJob

_UNSHARED = 100  # for each party


class Sample:
    def __init__(self, job: VerticalJob, tables: Mapping[str, Table], most_rows: int) -> None:
        held = {name: ids(table, job.id) for name, table in tables.items()}
        common = set(held[job.label_party]).intersection(*held.values())
        self.matched, self.sizes = len(common), {name: table.rows for name, table in tables.items()}
        labelled = zip(held[job.label_party], tables[job.label_party].text(job.label), strict=True)
        self.shared = _drawn({id: label for id, label in labelled if id in common}, most_rows, job.seed)
        self.unshared = {name: [f"only at {name}, {n}" for n in range(_UNSHARED)] for name in tables}
        self.tables, chosen = dict(tables), set(self.shared)
        for name, table in tables.items() if chosen else ():  # with no id in common, the run will say so
            rows = [row for row, id in enumerate(held[name]) if id in chosen]
            names = [held[name][row] for row in rows] + self.unshared[name]
            self.tables[name] = _taken(table, np.resize(rows, len(names)), job.id, names)


def _drawn(labels: dict[str, str], count: int, seed: int) -> list[str]:
    """Ids at random, but with some of every class, however rare."""
    rng, by_label = Random(seed), defaultdict[str, list[str]](list)
    for id, label in labels.items():
        by_label[label].append(id)
    quota = max(1, count // 50 // len(by_label)) if 0 < len(by_label) <= count // 2 else 0
    assured = (
        [id for some in by_label.values() for id in rng.sample(some, min(quota, len(some)))] if quota else []
    )
    return list(dict.fromkeys(assured + rng.sample(list(labels), min(count, len(labels)))))[:count]


def _taken(table: Table, rows: np.ndarray, id: str, names: list[str]) -> Table:
    columns = [
        replace(column, values=np.array(names, object) if column is table[id] else column.values[rows])
        for column in map(table.__getitem__, table.columns)
    ]
    return Table(table.name, table.lines[rows], table.dialect, columns)
