"""The rows that an audit runs on: some that every party holds, and made-up ids that only one does."""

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
        in_order = [id for id in held[job.label_party] if id in common]
        self.shared = Random(job.seed).sample(in_order, min(most_rows, len(common)))
        self.unshared = {name: [f"only at {name}, {n}" for n in range(_UNSHARED)] for name in tables}
        self.tables, chosen = dict(tables), set(self.shared)
        for name, table in tables.items() if chosen else ():  # with no id in common, the run will say so
            rows = [row for row, id in enumerate(held[name]) if id in chosen]
            names = [held[name][row] for row in rows] + self.unshared[name]
            self.tables[name] = _taken(table, np.resize(rows, len(names)), job.id, names)


def _taken(table: Table, rows: np.ndarray, id: str, names: list[str]) -> Table:
    columns = [
        replace(column, values=np.array(names, object) if column is table[id] else column.values[rows])
        for column in map(table.__getitem__, table.columns)
    ]
    return Table(table.name, table.lines[rows], table._dialect, columns)
