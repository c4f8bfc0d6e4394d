"""Cluster gossip on real devices in one process, with their traffic recorded and faults played."""

from dataclasses import dataclass, field

import numpy as np

from support.models import exported
from umbel.client.app import client_app
from umbel.client.data import Examples
from umbel.client.device import Device
from umbel.client.storage import MemorySource, MemoryStore
from umbel.protocol import messages
from umbel.protocol.job import parse_job
from umbel.protocol.model_file import ModelFile
from umbel.server.simulation.grid import FIRST_NODE, LocalGrid, unavailable
from umbel.server.simulation.profiles import simulated_profile
from umbel.strategies import ClusterGossip, Journal
from umbel.strategies.cluster import pieces

CENTRES = np.array([[2, 0, 0, 1], [0, 2, 0, -1], [0, 0, 2, 0]], np.float32)


def blobs(rows, seed=0):
    """Three classes in four dimensions, of which a good model gets about 90% right."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=rows)
    return CENTRES[y] + rng.normal(size=(rows, 4)).astype(np.float32), y


def examples(x, y, name="rows", columns=None):
    return Examples(name=name, x=np.asarray(x, np.float32), y=np.asarray(y), columns=columns, sources=None)


class Diary(Journal):
    def __init__(self):
        super().__init__()
        self.said, self.pictures = [], []

    def say(self, text):
        self.said.append(text)

    def show(self, **facts):
        super().show(**facts)
        if "clusters" in facts:
            self.pictures.append(facts["clusters"])


@dataclass
class Sent:
    device: str
    request: object
    reply: object


@dataclass
class Bench:
    """`fault(name, request)` says whether that device drops out instead of answering."""

    data: list
    model: ModelFile
    settings: dict
    fault: object = None
    journal: Diary = field(default_factory=Diary)
    traffic: list = field(default_factory=list)
    reports: list = field(default_factory=list)
    offline: set = field(default_factory=set)

    def __post_init__(self):
        self.job = parse_job({"model": "m", "devices": len(self.data), "rounds": 3} | self.settings)
        self.devices = {f"d{index:02}": self.device(index, MemoryStore()) for index in range(len(self.data))}

    def device(self, index, store):
        profile = simulated_profile(f"d{index:02}", self.job.seed, self.job.min_group or 3)
        return Device(profile, MemorySource(self.data[index]), store, self.reports.append)

    def restart(self, name):
        self.devices[name] = self.device(int(name[1:]), self.devices[name].store)

    def run(self, resident=True):
        names = list(self.devices)

        def device_for(context):
            name = names[context.node_config["partition-id"]]
            if not resident:
                dump = self.devices[name].dump()
                self.restart(name)
                self.devices[name].restore(dump)
            return self.devices[name]

        def intercept(message, deliver):
            name = names[message.metadata.dst_node_id - FIRST_NODE]
            request = messages.decode(message.content[messages.RECORD])
            if (self.fault and self.fault(name, request)) or name in self.offline:
                return unavailable(message)
            reply = deliver(message)
            self.traffic.append(Sent(name, request, messages.decode(reply.content[messages.RECORD])))
            return reply

        self.strategy = ClusterGossip(self.job, self.model, self.journal, fixed_fleet=True)
        with LocalGrid(client_app(device_for), len(names), intercept=intercept) as grid:
            grid.get_node_ids = lambda: [FIRST_NODE + i for i, n in enumerate(names) if n not in self.offline]
            self.result = self.strategy.start(grid)
        return self

    def sent(self, kind):
        return [one for one in self.traffic if isinstance(one.request, kind)]


def cut_vectors(monkeypatch):
    """Have the local grid pass for one that overlaps, and cut even a tiny model's vector."""
    in_turn = LocalGrid.send_and_receive
    monkeypatch.setattr(LocalGrid, "send_and_receive", lambda *a, **k: iter(in_turn(*a, **k)))
    monkeypatch.setattr(pieces, "_LEAST_BYTES", 32)
    monkeypatch.setattr(pieces, "_LEAST_BYTES_A_DEVICE", 0)
    monkeypatch.setattr(pieces, "_TAIL_BYTES", 80)


def bench(data=12, model="tiny", fault=None, **settings):
    if isinstance(data, int):
        data = [examples(*blobs(40, seed)) for seed in range(data)]
    if isinstance(model, str):
        model = ModelFile(exported(model).read_bytes())
    return Bench(data, model, settings, fault)
