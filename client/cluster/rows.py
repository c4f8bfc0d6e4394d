"""A device's rows, read and labelled as a model wants them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...protocol.cluster.job import ClusterJob
from ...protocol.cluster.trained import class_count
from ...protocol.errors import InputError
from ...protocol.model_file import ModelFile
from ..data import Examples, load_examples
from ..data.archives import Archive


@dataclass(frozen=True)
class Rows:
    x: np.ndarray
    y: np.ndarray

    def __len__(self) -> int:
        return len(self.x)


def read_examples(path: Path | Archive, job: ClusterJob, model: ModelFile) -> Examples:
    labels = "classes" if class_count(model.loss, model.outputs) else "numbers"
    return load_examples(
        path, job.label, model.input_shape, model.input_dtype, model.input_limit, labels, job.features
    )


def label_names(examples: Examples) -> list[str]:
    """In a fleet with text labels, a device whose own are all numbers counts them as text too."""
    return examples.class_names() or [str(label) for label in np.unique(examples.y)]


def rows_for(
    model: ModelFile, examples: Examples, columns: list[str] | None, classes: list[str] | None
) -> Rows:
    """Order the columns and number the classes as the fleet does, or refuse, naming the file."""
    if columns is not None and examples.columns is not None:
        examples = examples.arranged(columns)
    if count := class_count(model.loss, model.outputs):
        y = examples.targets(count, classes)
        return Rows(examples.x, y if model.loss == "categorical" else y.astype(np.float32)[:, None])
    y = np.asarray(examples.y, np.float32)
    if y.size != len(y) * model.outputs:
        raise InputError(
            f"{examples.name} has {y.size // len(y)} label(s) a row, and the model {model.outputs} output(s)."
        )
    if model.loss == "binary" and y.size and not 0 <= y.min() <= y.max() <= 1:
        raise InputError(f"{examples.name} has labels outside 0 to 1, which a binary loss cannot take.")
    return Rows(examples.x, y.reshape(len(y), model.outputs))
