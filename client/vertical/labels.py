"""The label party's column as targets for the output layer, and scores back as predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...protocol.errors import InputError
from ...protocol.vertical.chain import Indices
from ...protocol.vertical.functions import FUNCTIONS
from ...protocol.vertical.job import VerticalJob
from ...protocol.vertical.plan import MAX_CLASSES
from ...protocol.vertical.ring import Reals
from ..data import Table, class_key, prediction_columns
from ..data.labels import table_labels

_MOST_GUESSED_CLASSES = 20
_FARTHEST_LABEL = 2.0**13  # as a target; the sum of squares in the metrics must fit the ring


@dataclass(frozen=True)
class Labels:
    """A number's target is (value - centre) / unit, so one default rate suits every label."""

    output: str
    classes: list[str]
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def fit(cls, job: VerticalJob, table: Table, matched: Indices, training: Indices) -> "Labels":
        output = job.output or (_guess_output(table, job.label) if job.model == "mlp" else job.model)
        where = f"{table.name}, column {job.label!r}"
        if output in ("logistic", "softmax"):
            classes = _classes(table_labels(table, job.label, "classes")[matched])
            _check_classes(where, output, classes)
            return cls(output, classes)
        if table.typed(job.label).kind == "category":
            raise InputError(
                f'{where} holds classes, and "{output}" predicts a number. '
                'Use "logistic" for two classes, or "softmax" for more.'
            )
        values = table.numbers(job.label)
        if output == "poisson" and (negative := values < 0).any():
            raise InputError(f"{table.where(int(negative.argmax()), job.label)}: a count cannot be negative.")
        mean, deviation = float(values[training].mean()), float(values[training].std())
        if not 0 < deviation < np.inf or np.ptp(values[training]) == 0:
            raise InputError(f"{where}: the labels do not vary, so there is nothing to learn.")
        labels = cls(output, [], 0.0, mean) if output == "poisson" else cls(output, [], mean, deviation)
        squares = labels.read(table, job.label, matched) ** 2
        if squares.max() > _FARTHEST_LABEL**2:
            raise InputError(
                f"{table.where(int(matched[squares.argmax()]), job.label)}: the label is thousands of times "
                "as far out as the others. Correct it, remove the row, or predict its logarithm."
            )
        return labels

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.output == "softmax" else 1

    def read(self, table: Table, column: str, rows: Indices) -> np.ndarray:
        """A class's number, or a target, for each of `rows`."""
        if not self.classes:
            return (table.numbers(column)[rows] - self.centre) / self.unit
        names, codes = np.unique(table_labels(table, column, "classes")[rows], return_inverse=True)
        numbers = {class_key(name): number for number, name in enumerate(self.classes)}
        if any(class_key(str(name)) not in numbers for name in names):
            raise InputError(
                f"{table.name}, column {column!r} has a class that it lacked when this run began. "
                "Resume with the same file, or start a new run."
            )
        return np.array([numbers[class_key(str(name))] for name in names])[codes]

    def targets(self, values: np.ndarray) -> Reals:
        """What `read` gave, with a last axis as wide as the output layer."""
        if self.output == "softmax":
            return (values[..., None] == np.arange(self.outputs)).astype(np.float64)
        return values[..., None].astype(np.float64)

    def predictions(self, scores: Reals) -> dict[str, Any]:
        values = FUNCTIONS[self.output](scores)
        if self.output == "logistic":
            values = np.hstack([1 - values, values])
        if self.classes:
            return prediction_columns(values.astype(np.float32), self.classes)
        return {"prediction": values[:, 0] * self.unit + self.centre}


def _classes(labels: np.ndarray) -> list[str]:
    """In order, so the positive class of 0/1, no/yes and false/true is the second."""
    distinct = np.unique(labels).tolist()
    if labels.dtype.kind == "i":
        return list(map(str, distinct))
    return sorted({class_key(name): name for name in distinct}.values(), key=class_key)


def _check_classes(where: str, output: str, classes: list[str]) -> None:
    if len(classes) < 2:
        raise InputError(f"{where}: every matched row has the same label, so there is nothing to learn.")
    if len(classes) > (2 if output == "logistic" else MAX_CLASSES):
        examples = ", ".join(map(repr, classes[:5]))
        takes = 'two. Use "softmax" for more, or' if output == "logistic" else f"up to {MAX_CLASSES}. Use"
        raise InputError(
            f'{where} has {len(classes)} classes, such as {examples}, and "{output}" takes {takes} '
            '"linear" for a number.'
        )


def _guess_output(table: Table, column: str) -> str:
    labels = table_labels(table, column, "classes")
    count = len(_classes(labels))
    if count <= 2:
        return "logistic"
    if labels.dtype.kind == "i":
        return "softmax" if count <= _MOST_GUESSED_CLASSES else "linear"
    return "linear" if table.typed(column).kind == "number" else "softmax"
