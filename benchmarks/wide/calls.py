"""Python that a user would write, for a fresh interpreter to run."""

from pathlib import Path

import numpy as np

from umbel.edge import Predictor


def predict(run: str, data: str) -> None:
    Predictor(Path(run, "model.tflite").read_bytes()).predict(np.load(data)["x"])
