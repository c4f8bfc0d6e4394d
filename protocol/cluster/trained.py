"""A trained model as the run folder and each device's home keep it: model.tflite and model.json."""

import dataclasses
import json
from dataclasses import dataclass

import numpy as np

from ..errors import InputError, check_format
from ..model_file import ModelFile

FORMAT = 1
MODEL, DESCRIPTION = "model.tflite", "model.json"


def class_count(loss: str, outputs: int) -> int:
    """How many classes a row's one label is chosen from, or 0 if the labels are numbers."""
    return outputs if loss == "categorical" else 2 if loss == "binary" and outputs == 1 else 0


@dataclass(frozen=True)
class Description:
    """What is needed to feed the model and to read its outputs."""

    label: str
    columns: list[str] | None
    classes: list[str] | None
    input_shape: list[int]
    input_dtype: str
    input_limit: int | None
    outputs: int
    loss: str
    logits: bool

    @classmethod
    def of(
        cls, model: ModelFile, label: str, columns: list[str] | None, classes: list[str] | None
    ) -> "Description":
        inputs = list(model.input_shape), model.input_dtype, model.input_limit
        return cls(label, columns, classes, *inputs, model.outputs, model.loss, model.logits)

    @classmethod
    def parse(cls, content: bytes, name: str) -> "Description":
        try:
            fields = dict(json.loads(content))
            check_format(fields.pop("format", None), FORMAT, name)
            return cls(**fields)
        except (ValueError, TypeError) as error:
            raise InputError(f"{name} is damaged.") from error

    def files(self, model: ModelFile, weights: np.ndarray) -> dict[str, bytes]:
        description = json.dumps({"format": FORMAT, **dataclasses.asdict(self)}, indent=2) + "\n"
        return {MODEL: model.inference(weights), DESCRIPTION: description.encode()}
