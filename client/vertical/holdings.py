"""A party's table, and its matched rows as fixed-point features. All can be read again from the file."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ...protocol.errors import InputError, SharedInputError
from ...protocol.vertical import chain, ring
from ...protocol.vertical.chain import Indices
from ...protocol.vertical.job import VerticalJob
from ...protocol.vertical.matching import MAX_IDS
from ...protocol.vertical.plan import held_rows, scored_rows
from ...protocol.vertical.ring import Reals, Ring
from ...protocol.vertical.sweep import even_parts
from ..data import Table, Transform, ids, read_table
from ..data.encodings import CLIP_DEVIATIONS
from ..seat import Seat
from .labels import Labels
from .vault import Setup
from .whitening import SAMPLE_CELLS, Whitening

_CELLS_AT_A_TIME = 1 << 21
_FEWEST_ROWS_AT_A_TIME = 4096  # each go costs a little for every column


def read_training_table(path: Path, job: VerticalJob, name: str) -> Table:
    needed = [job.id, job.label] if name == job.label_party else [job.id]
    return read_table(path, text=[job.id, job.label, *(job.ignore or ())], expect=needed)


class Holdings:
    """`stored` is the setup of an earlier attempt or of a finished run, which says how to read the file."""

    def __init__(self, seat: Seat[VerticalJob], stored: Callable[[], Setup | None]) -> None:
        self._seat, self._job, self._name, self._stored = seat, seat.job, seat.profile.name, stored

    @cached_property
    def table(self) -> Table:
        job, setup = self._job, self._stored()
        if job.task == "predict" and setup:
            return self._seat.source.read(
                lambda path: Transform.from_json(setup.transform).read(path, job.id)
            )
        return self._seat.source.read(lambda path: read_training_table(path, job, self._name))

    @cached_property
    def ids(self) -> list[str]:
        if self.table.rows > MAX_IDS:
            raise SharedInputError(f"Its table has more than {MAX_IDS:,} rows, which is the limit.")
        return ids(self.table, self._job.id)

    def in_id_order(self, rows: Indices) -> Indices:
        """The one order that all parties can find and the server cannot."""
        return np.array(sorted(np.sort(rows).tolist(), key=self.ids.__getitem__), np.intp)

    def fingerprint(self, matched: Indices) -> bytes:
        return hashlib.sha256("\0".join(map(self.ids.__getitem__, matched.tolist())).encode()).digest()

    def fit(self, matched: Indices, number: bytes) -> Setup:
        """Split the rows by a number of the chain, and fit everything to those that train."""
        job, table, holds_labels = self._job, self.table, self._name == self._job.label_party
        order, held = chain.row_order(number, len(matched)), held_rows(job, len(matched))
        training = matched[order[held:]]
        transform = Transform.fit(table, training, [job.id, job.label, *(job.ignore or ())])
        if not transform.width and not holds_labels:
            raise InputError(f"{table.name} has no column to train on besides {job.id!r}.")
        self._report(transform, job.label in table and not holds_labels)
        whitening = None
        if job.whitens and transform.width:
            sample = training[: max(_FEWEST_ROWS_AT_A_TIME, SAMPLE_CELLS // transform.width)]
            whitening = Whitening.fit(transform.apply(table, np.sort(sample)))
        labels = Labels.fit(job, table, matched, training) if holds_labels else None
        scored = np.sort(order[: scored_rows(len(training), held)]).astype(np.int64)
        return Setup(self.fingerprint(matched), scored, transform.to_json(), whitening, labels)

    def features(self, setup: Setup, matched: Indices, bits: int, bias: bool) -> np.ndarray:
        """As the narrowest integers that hold them, since every epoch gathers them all."""
        transform = Transform.from_json(setup.transform)
        features = np.empty((len(matched), transform.width + bias), np.int32)
        features[:, transform.width :] = 1 << bits
        places = matched.argsort()  # the table is read in its own order, which is much faster
        for part in even_parts(
            len(matched), max(_FEWEST_ROWS_AT_A_TIME, _CELLS_AT_A_TIME // features.shape[1])
        ):
            values = transform.apply(self.table, matched[places[part]])
            values = setup.whitening.apply(values) if setup.whitening else values
            features[places[part], : transform.width] = np.rint(values * 2.0**bits)
        fits = max(int(features.max()), -int(features.min())) < 1 << 15
        return features.astype(np.int16) if fits else features

    def _report(self, transform: Transform, has_label_column: bool) -> None:
        if clipped := transform.clipped:
            columns = ", ".join(map(repr, list(clipped)[:5])) + (" and others" if len(clipped) > 5 else "")
            count = sum(clipped.values())
            self._seat.report(f"Clipped {count:,} values at {CLIP_DEVIATIONS} deviations, in {columns}.")
        if has_label_column:
            self._seat.report(
                f"The column {self._job.label!r} has the label's name, so it is left out. "
                "If it is no copy of the label, rename it."
            )


@dataclass(frozen=True)
class Rows:
    """The matched rows, in the order of their ids."""

    features: np.ndarray | None
    labels: Labels | None
    label_values: np.ndarray | None
    training: Indices
    scored: Indices

    def block(self, rows: Indices) -> Ring:
        assert self.features is not None
        return ring.lift(self.features.take(rows, axis=0))

    def targets(self, rows: Indices) -> Reals:
        assert self.labels and self.label_values is not None
        return self.labels.targets(self.label_values.take(rows))
