"""A cluster device's inputs and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...protocol.errors import InputError, suggest
from ...protocol.names import class_key, column_key
from .cells import shown


@dataclass(frozen=True, eq=False)
class Examples:
    name: str
    x: np.ndarray
    y: np.ndarray
    """Whole numbers, text or floats, as the file has them. Empty when read for prediction."""
    columns: list[str] | None = None
    sources: list[str] | None = None
    """Each image's path inside the folder."""

    def __len__(self) -> int:
        return len(self.x)

    def take(self, indices: np.ndarray | Sequence[int]) -> "Examples":
        rows = np.arange(len(self))[indices if len(indices) else slice(0)]
        sources = None if self.sources is None else [self.sources[row] for row in rows]
        return replace(self, x=self.x[rows], y=self.y[rows] if len(self.y) else self.y, sources=sources)

    def arranged(self, columns: Sequence[str] | None) -> "Examples":
        """The same examples with their columns in that order. Arrays and images have no names to match."""
        if columns is None or self.columns is None:
            return self
        positions = {column_key(name): position for position, name in enumerate(self.columns)}
        keys = [column_key(name) for name in columns]
        wanted = set(keys)
        differences = {
            "lacks": [name for name, key in zip(columns, keys, strict=True) if key not in positions],
            "also has": [name for name in self.columns if column_key(name) not in wanted],
        }
        if said := [f"{verb} {_listed(names)}" for verb, names in differences.items() if names]:
            raise InputError(f"{self.name} does not have the job's columns: it {' and '.join(said)}.")
        order = [positions[key] for key in keys]
        x = self.x
        if order != list(range(len(positions))):
            x = x.reshape(len(x), len(positions)).take(order, axis=1).reshape(x.shape)
        return replace(self, x=x, columns=list(columns))

    def class_names(self) -> list[str] | None:
        """The distinct labels, one spelling each, or None if the labels are numbers."""
        if self.y.dtype.kind != "U":
            return None
        names = {class_key(name): name.strip() for name in reversed(np.unique(self.y).tolist())}
        return [names[key] for key in sorted(names)]

    def targets(self, outputs: int, classes: Sequence[str] | None = None) -> np.ndarray:
        """Each example's class as an int32 below `outputs`."""
        distinct, inverse = np.unique(self.y, return_inverse=True)
        labels = distinct.tolist()
        if classes is None:
            classes = self.class_names()
        if classes is not None:
            if len(classes) > outputs:
                raise InputError(
                    f"{self.name}: there are {len(classes)} classes ({_listed(classes)}), "
                    f"and the model tells {outputs} apart."
                )
            index_of = {_label_key(name): index for index, name in enumerate(classes)}
            index_of |= {class_key(name): index for index, name in enumerate(classes)}
            for label in map(str, labels):
                if class_key(label) not in index_of:
                    raise InputError(
                        f"{self.name} has the unknown class {shown(label)}. {suggest(label, classes)}"
                    )
            labels = [index_of[class_key(str(label))] for label in labels]
        for label in labels:
            if label not in range(outputs):
                raise InputError(
                    f"{self.name} has the label {label}, and the model's {outputs} classes are numbered "
                    f"0 to {outputs - 1}."
                )
        return np.array(labels, np.int32)[inverse]


def _label_key(name: str) -> str:
    """A device whose labels are all digits has read the class 01 as 1."""
    key = class_key(name)
    return (key.lstrip("0") or "0") if key.isdecimal() else key


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(shown, names[:8])) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
