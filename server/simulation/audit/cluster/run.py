"""A short run of a cluster job on part of its fleet, and what it shows."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np

from .....client.cluster.learner import open_model
from .....protocol.cluster.job import DEFAULT_MIN_GROUP, ClusterJob
from .....protocol.errors import InputError
from .....strategies import ClusterGossip
from ....job_file import JobFile
from ...cluster import SimulatedFleet
from ...grid import local_grid
from ..findings import Audit
from .checks import findings
from .recording import Recording

_DEVICES, _DEVICES_IF_LARGE, _LARGE_MODEL = 24, 9, 1_000_000
_MOST_ROUNDS, _FEWEST_ROUNDS = 40, 4
_MOST_UPDATES = 1200  # all are solved for together
_SECONDS = 15.0
_SECONDS_A_WEIGHT = 4e-8  # to mask, seal and record it once


def audit(job_file: JobFile, say: Callable[[str], None]) -> Audit:
    fleet = SimulatedFleet(job_file)
    whole, job = fleet.job, _shortened(fleet)
    names = Random(job.seed).sample(list(fleet.data), len(fleet.data))
    names.sort(key=lambda name: not len(fleet.data[name]))
    fleet.data = {name: fleet.data[name] for name in sorted(names[: job.devices])}
    run = f"{job.round_count} of {whole.round_count:,} rounds on {job.devices} of {whole.devices:,} devices"
    if job.local_steps < whole.local_steps:
        run += f", with {job.local_steps} of {whole.local_steps:,} local steps"
    say(f"Simulating {run}.")
    devices = fleet.devices()
    recording = Recording(job, devices, fleet.model.trainable)
    gossip = ClusterGossip(job, fleet.model, fixed_fleet=True)
    with local_grid(
        devices, 1, lambda sent, on: fleet.drop_out(sent, partial(recording, deliver=on))
    ) as grid:
        gossip.start(grid)
    if len({name for _, name in recording.updates}) < 3:
        raise InputError(
            "Under three devices sent an update, so there is nothing to audit. `umbel simulate` says why."
        )
    baseline = "FedAvg: the same updates, sent in the clear"
    revealed = _revealed(job, recording, gossip.description.classes)
    found = list(findings(recording))
    return Audit(f"Cluster gossip, {run}", baseline, found, revealed, _advice(job))


def _shortened(fleet: SimulatedFleet) -> ClusterJob:
    """Fewer devices and rounds, and if need be fewer steps. No setting that protects is changed."""
    job = _smaller(fleet.job, _DEVICES_IF_LARGE if fleet.model.initial.size > _LARGE_MODEL else _DEVICES)
    step, sending = _step_seconds(fleet), _SECONDS_A_WEIGHT * fleet.model.initial.size
    steps = job.local_steps if job.share == "parameters" else 1
    affordable = max(_FEWEST_ROUNDS, int(_SECONDS / job.devices / (steps * step + sending)))
    rounds = min(job.round_count, _MOST_ROUNDS, _MOST_UPDATES // job.devices, affordable)
    if job.share == "parameters":
        job = replace(job, local_steps=min(steps, max(1, int(_SECONDS * 1.5 / job.devices / rounds / step))))
    return replace(job, rounds=rounds)


def _smaller(job: ClusterJob, wanted: int) -> ClusterJob:
    for devices in range(min(wanted, job.devices), min(job.devices, _MOST_UPDATES // 2) + 1):
        with suppress(InputError):
            return replace(job, devices=devices)
    raise InputError(
        f"An audit simulates at most {_MOST_UPDATES // 2} devices, and this job's pods, clusters and targets "
        "need more. Audit it with a lower min_group, cluster_size or targets, which hides devices no better."
    )


def _step_seconds(fleet: SimulatedFleet) -> float:
    model, trainer = open_model(fleet.model.for_devices())
    rows = min(fleet.job.batch_size, max(map(len, fleet.data.values())))
    x = np.zeros((model.batch_size, *model.input_shape), model.input_dtype)
    y = np.zeros(len(x), int) if model.loss == "categorical" else np.zeros((len(x), model.outputs))
    times = []
    for _ in range(3):
        began = time.process_time()
        trainer.gradient(model.initial, x, y, len(x), np.random.default_rng(0))
        times.append(time.process_time() - began)
    return max(min(times), 1e-5) * max(1, -(-rows // model.batch_size))


def _revealed(job: ClusterJob, recording: Recording, classes: list[str] | None) -> list[str]:
    smallest = min(map(len, recording.pods.values()))
    names = ", and which class names occur" if classes and job.classes is None else ""
    sums = (
        "A centre sees each update of its own cluster and of the clusters that send to it."
        if job.combine == "set"
        else "A centre sees its cluster's sum and the sums sent to it. Over many rounds it can work out a "
        f"pod's sum, and from that the pod's mix of labels. The smallest pod has {smallest} device(s), and "
        f"a member can take its own update away, which leaves {smallest - 1}."
    )
    return [
        "The server sees who takes part, with whom and when, the column names, and who has no rows.",
        f"The server learns the fleet's row total, its mean loss and accuracy in each round{names}.",
        sums,
        "The server and every device get the final model. It shows the fleet's class balance, and it has no "
        "differential privacy, so it may remember rows.",
    ]


def _advice(job: ClusterJob) -> list[str]:
    advice = []
    if job.combine == "set":
        advice.append('combine = "set" shows each update to centres. Use "sum".')
    if job.pod_size < DEFAULT_MIN_GROUP:
        advice.append(
            f"min_group = {job.pod_size} lets centres tell devices apart. Use {DEFAULT_MIN_GROUP} or more, "
            f"which takes {3 * DEFAULT_MIN_GROUP} devices."
        )
    return advice
