"""Using a trained model: predictions from a run folder or a device's home."""

from pathlib import Path
from typing import Any

import numpy as np

from ...edge import Predictor
from ...edge.score import predictions
from ...protocol.cluster.trained import DESCRIPTION, MODEL, Description, class_count
from ..data import load_examples, prediction_columns, write_predictions


def predict(folder: Path, data: Path, out: Path) -> int:
    """Write a line for each row of `data`, and return how many."""
    about = Description.parse((folder / DESCRIPTION).read_bytes(), str(folder / DESCRIPTION))
    shape = tuple(about.input_shape)
    examples = load_examples(
        data, about.label, shape, about.input_dtype, about.input_limit, None, about.columns
    )
    outputs = Predictor((folder / MODEL).read_bytes()).predict(examples.x)
    values = predictions(outputs.reshape(len(examples), about.outputs), about.loss, about.logits)
    files = {} if examples.sources is None else {"file": examples.sources}
    write_predictions(out, files | _columns(values, about))
    return len(examples)


def _columns(outputs: np.ndarray, about: Description) -> dict[str, Any]:
    if count := class_count(about.loss, about.outputs):
        probabilities = np.hstack([1 - outputs, outputs]) if about.loss == "binary" else outputs
        return prediction_columns(probabilities, about.classes or [str(index) for index in range(count)])
    if about.outputs == 1:
        return {"prediction": outputs[:, 0]}
    prefix = "p" if about.loss == "binary" else "prediction"
    return {f"{prefix}_{index}": outputs[:, index] for index in range(about.outputs)}
