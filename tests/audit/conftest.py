"""Small jobs on made-up data."""

import numpy as np
import pytest

from support.fleet import blobs
from support.models import exported


@pytest.fixture(scope="session")
def cluster_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    x, y = blobs(900)
    pixels = np.random.default_rng(0).uniform(0, 150, (900, 8, 8, 3))
    pixels[y == 0, :, :, 0] += 100
    data = {
        "tiny": (x, y),
        "tiny_batchnorm": (x, y),
        "tiny_binary": (x, y == 0),
        "tiny_regression": (x, x @ np.float32([0.5, -0.5, 0.2, 0])),
        "tiny_images": (pixels.astype(np.float32), (y == 0).astype(int)),
    }
    for name, (inputs, labels) in data.items():
        np.savez(folder / f"{name}.npz", x=inputs, y=labels)

    def job(model="tiny", dropout=0.0, **settings):
        simulate = {"data": folder / f"{model}.npz", "dirichlet": 1.0, "dropout": dropout}
        return {
            "model": exported(model),
            "devices": 18,
            "rounds": 8,
            "local_steps": 5,
            "simulate": simulate,
        } | settings

    return job


@pytest.fixture
def vertical_job(tmp_path):
    def job(model="logistic", widths=(4, 4), rows=600, **settings):
        """The first party has the labels."""
        rng = np.random.default_rng(1)
        x = rng.normal(size=(rows, sum(widths)))
        scores = x @ rng.choice([-1, 1], (sum(widths), 3)) / np.sqrt(sum(widths))
        scores += 0.2 * rng.normal(size=scores.shape)
        labels = {
            "logistic": scores[:, 0] > 0,
            "softmax": scores.argmax(axis=1),
            "linear": scores[:, 0],
            "poisson": rng.poisson(np.exp(scores[:, 0] / 2)),
        }[settings.get("output", "logistic") if model == "mlp" else model]
        data = {}
        for number, block in enumerate(np.split(x, np.cumsum(widths)[:-1], axis=1)):
            columns = {"id": np.arange(rows)} | {f"x{number}_{n}": cells for n, cells in enumerate(block.T)}
            columns |= {} if number else {"label": labels}
            data[f"p{number}"] = path = tmp_path / f"p{number}.csv"
            cells = rng.permutation(np.column_stack(list(columns.values())))
            np.savetxt(path, cells, "%.6g", ",", header=",".join(columns), comments="")
        network = {"hidden": [12, 6]} if model == "mlp" else {}
        roles = {"parties": list(data), "label_party": "p0", "simulate": {"data": data}}
        return {"model": model, "epochs": 4} | network | roles | settings

    return job
