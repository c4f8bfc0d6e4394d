"""Vertical jobs on the in-process grid, with the parties' insides and all traffic in reach."""

import csv
from dataclasses import dataclass, field

import numpy as np

from support.table import table_of
from umbel.client.app import client_app
from umbel.client.device import Device
from umbel.client.storage import MemorySource, MemoryStore
from umbel.client.vertical.vault import Vault
from umbel.protocol import messages
from umbel.protocol.vertical.job import VerticalJob
from umbel.server.simulation.grid import FIRST_NODE, LocalGrid, unavailable
from umbel.server.simulation.profiles import simulated_profile
from umbel.strategies.vertical.strategy import ThirdPartyActivation

NAMES = ["bank", "shop", "telco", "clinic", "insurer"]


def make_columns(output="logistic", rows=200, widths=(3, 4), seed=0, strength=2.0):
    """Each party's columns by name, rows aligned. The bank's `label` depends on all of them."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, sum(widths)))
    z = x @ rng.normal(size=(sum(widths), 3)) * strength / np.sqrt(sum(widths))
    labels = {
        "logistic": (z[:, 0] + rng.logistic(size=rows) > 0).astype(int),
        "softmax": (z + rng.gumbel(size=z.shape)).argmax(axis=1),
        "linear": 500 + 40 * (z[:, 0] + rng.normal(size=rows)),
        "poisson": rng.poisson(3 * np.exp(z[:, 0] / 4)),
    }
    ids, features = np.array([f"customer-{row:07d}" for row in range(rows)]), iter(x.T)
    columns = {
        name: {"id": ids} | {f"{name}_{index}": next(features) for index in range(width)}
        for name, width in zip(NAMES, widths, strict=False)
    }
    columns["bank"]["label"] = labels[output]
    return columns


def pooled(columns):
    own = [
        cells for table in columns.values() for name, cells in table.items() if name not in ("id", "label")
    ]
    return np.column_stack(own), columns["bank"]["label"]


def write_files(folder, columns, **settings):
    """A CSV file for each party, and the job that trains on them."""
    folder.mkdir(exist_ok=True)
    for name, table in columns.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([list(table), *zip(*table.values(), strict=True)])
    data = {name: str(folder / f"{name}.csv") for name in columns}
    job = {"strategy": "vertical", "model": "logistic", "parties": list(columns), "label_party": "bank"}
    return job | settings | {"simulate": {"data": data}}


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@dataclass
class Exchange:
    party: str
    attempt: bytes
    request: object
    reply: object
    raw: bytes  # of both


@dataclass
class Federation:
    """`lose(party, request)` says whether a request never arrives. Unless `resident`, a party is rebuilt
    from its dumped state for every message."""

    columns: dict
    settings: dict
    record: bool = False
    resident: bool = True
    lose: object = None
    consents: tuple = ()
    traffic: list = field(default_factory=list)
    sightings: list = field(default_factory=list)

    def __post_init__(self):
        settings = {"model": "logistic", "parties": list(self.columns), "label_party": "bank"} | self.settings
        self.job, self.devices = VerticalJob(**settings), {}
        for name, columns in self.columns.items():
            profile = simulated_profile(name, self.job.seed, consents=frozenset(self.consents))
            source = MemorySource(table_of(name, columns))
            self.devices[name] = Device(profile, source, MemoryStore())

    def run(self, job=None):
        devices = list(self.devices.values())

        def device_for(context):
            device = devices[context.node_config["partition-id"]]
            if not self.resident:
                device.restore(device.dump())
            return device

        app = client_app(device_for)
        watch = self.sightings.append if self.record else None
        self.strategy = ThirdPartyActivation(job or self.job, watch=watch)
        with LocalGrid(app, len(devices), 1, self._intercept if self.record or self.lose else None) as grid:
            self.strategy.start(grid)
        self.outcome, self.history = self.strategy.outcome, self.strategy.journal.history
        return self

    def member(self, name):
        return self.devices[name].role._member

    @property
    def plan(self):
        return self.member("bank").plan

    def saved_shares(self, name):
        return Vault.of_model(self.devices[name].store, None).model()

    def weights(self):
        """The sum of the saved shares: one array of integers for each layer."""
        sums = {}
        for name in self.devices:
            for tensor, share in self.saved_shares(name).items():
                sums[tensor] = sums.get(tensor, 0) + share
        first = np.vstack([sums.pop(f"block/{owner}") for owner in self.plan.widths])
        return [layer.view(np.int64) for layer in [first, *(sums[name] for name in sorted(sums))]]

    def _intercept(self, message, deliver):
        party, asked = self.job.parties[message.metadata.dst_node_id - FIRST_NODE], message.content["umbel"]
        if self.lose and self.lose(party, messages.decode(asked)):
            return unavailable(message)
        reply = deliver(message)
        both = asked, reply.content["umbel"]
        raw = b"".join(part for fields in both for part in [fields["head"], *fields.get("blobs", [])])
        self.traffic.append(Exchange(party, asked["attempt"], *map(messages.decode, both), raw))
        return reply


def train(columns, **settings):
    return Federation(columns, settings).run()
