"""A short run of a vertical job on part of its rows, and what it shows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from .....client.data import Table
from .....client.data.encodings import MAX_CATEGORIES
from .....client.storage import MemorySource, MemoryStore
from .....protocol.vertical.functions import FUNCTIONS
from .....protocol.vertical.job import VerticalJob
from .....protocol.vertical.plan import MAX_CLASSES
from .....strategies import ThirdPartyActivation
from ....job_file import JobFile
from ...grid import local_grid
from ...vertical import devices
from ..findings import Audit
from .checks import party_findings, server_findings
from .recording import Recording
from .sample import Sample
from .sweeps import Sweeps

_MOST_ROWS, _FEWEST_ROWS = 4000, 200
_ROW_VISITS = 10_000  # rows times epochs
_MOST_EPOCHS = 20
_PRODUCTS, _CELLS = 1_000_000_000, 6_000_000  # weights, and values, times row visits


def audit(job_file: JobFile, say: Callable[[str], None]) -> Audit:
    whole, parties = job_file.job, devices(job_file, Path(), lambda _: None)
    assert isinstance(whole, VerticalJob)
    tables = {party.profile.name: party.source.read(lambda table: table) for party in parties}
    visits = _affordable_visits(whole, tables)
    sample = Sample(
        whole, tables, int(min(_MOST_ROWS, max(_FEWEST_ROWS, visits / 2) / (1 - whole.validation)))
    )
    job = _shortened(whole, sample, visits)
    for party in parties:
        party.source, party.store = MemorySource(sample.tables[party.profile.name]), MemoryStore()
    run = f"{job.epochs} epochs on {len(sample.shared):,} of {sample.matched:,} matched rows"
    say(f"Simulating {run}.")
    recording, strategy = Recording(parties), ThirdPartyActivation(job)
    with local_grid(parties, 1, recording) as grid:
        strategy.start(grid)
    output, rng = strategy.outcome["output"], np.random.default_rng(job.seed)
    training, validation = (
        Sweeps(
            name, [step for place, step in recording.steps.items() if (place[1] < 0) == scores], output, rng
        )
        for name, scores in (("training", False), ("validation", True))
    )
    sweeps = [one for one in (training, validation) if 0 < one.told.sum() < len(one) - 1]
    findings = [
        *server_findings(recording, sweeps, sample.shared),
        *party_findings(recording, sweeps, job.label_party, sample.unshared),
    ]
    return Audit(
        f"Vertical {job.model}, {run}, in batches of {strategy.outcome['batch_size']:,}",
        "split learning: the same run's values and errors, sent in the clear",
        findings,
        _revealed(job, sample, validation, output),
        [],
    )


def _affordable_visits(job: VerticalJob, tables: Mapping[str, Table]) -> int:
    columns = [table[name] for table in tables.values() for name in table.columns]
    widths = [sum(min(len(column.categories), MAX_CATEGORIES) or 1 for column in columns), *job.hidden_widths]
    labels = tables[job.label_party].text(job.label) if job.model in ("softmax", "mlp") else [""]
    widths.append(min(len(set(labels)), MAX_CLASSES))
    return min(_ROW_VISITS, _PRODUCTS // sum(map(math.prod, pairwise(widths))), _CELLS // sum(widths))


def _shortened(job: VerticalJob, sample: Sample, visits: int) -> VerticalJob:
    """A smaller batch hides a row among fewer, so cutting it never flatters the job."""
    training = max(1, int(len(sample.shared) * (1 - job.validation)))
    epochs = max(2, min(job.epochs or _MOST_EPOCHS, _MOST_EPOCHS, visits // training))
    cut = job.batch_size and len(sample.shared) < sample.matched
    batch = min(job.batch_size or 0, max(16, training // 2)) if cut else job.batch_size
    return replace(job, epochs=epochs, batch_size=batch, patience=None)


def _revealed(job: VerticalJob, sample: Sample, validation: Sweeps, output: str) -> list[str]:
    sizes = ", ".join(f"{name} {size:,}" for name, size in sample.sizes.items())
    revealed = [
        f"Every party learns which of its ids all the others hold: {sample.matched:,} ids. The server learns "
        f"that count, how many rows each party has ({sizes}), and how many columns.",
        "The server sees each batch's scores, shuffled and noisy, with no row attached. A score says which "
        "label is likely, but not whose. Someone who already knew a row's exact score might spot it.",
        _balance(validation, output),
        "Everyone learns the validation metrics.",
    ]
    if job.model == "mlp":
        revealed.append(
            "The server also sees each hidden layer's values and errors, shuffled and noisy. They show how "
            "large a batch's errors are, and in a small batch may show which score the model got wrong."
        )
    if job.reshuffle_every > 1:
        revealed.append(f"The server knows that each batch recurs for {job.reshuffle_every} epochs.")
    return revealed


def _balance(validation: Sweeps, output: str) -> str:
    scores = validation.bags[1][0][-1].values
    if output == "logistic":
        guess = FUNCTIONS[output](scores).mean()
        return (
            "The scores give the server the class balance. In this run it would put the second class at "
            f"{guess:.0%} of the rows, and the truth is {validation.labels.mean():.0%}."
        )
    if output == "softmax":
        return (
            "The server learns the number of classes and how sure the model is: "
            f"{FUNCTIONS[output](scores).max(axis=1).mean():.0%} on average in this run."
        )
    return "The server learns how the predictions are spread, and the unit that the labels are scaled by."
