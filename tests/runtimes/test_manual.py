"""The code in docs/flower.md runs."""

import re
from pathlib import Path

import numpy as np
from flwr.app import ArrayRecord
from flwr.serverapp.strategy import FedAvg

from umbel.server.simulation import digits

PAGE = (Path(__file__).parents[2] / "docs/flower.md").read_text()
STRATEGY, TRAINER = re.findall(r"```python\n(.*?)```", PAGE, re.S)


def test_the_strategy_in_an_app(nodes, tmp_path, capsys):
    digits.demo(tmp_path)
    exec(STRATEGY, app := {})
    grid = nodes(*[{"data": "train.csv"}] * 9, app=app["client"])
    app["server"](grid, grid.context())
    assert float(re.findall(r"'accuracy': ([\d.]+)", capsys.readouterr().out)[0]) > 0.8


def test_the_trainer_in_an_app(nodes, tmp_path):
    digits.demo(tmp_path)
    rows = np.loadtxt("train.csv", np.float32, delimiter=",", skiprows=1)
    np.savez("rows.npz", x=rows[:, :-1], y=rows[:, -1].astype(int))
    exec(TRAINER, app := {})
    grid, model = nodes(*[{"data": "rows.npz"}] * 2, app=app["app"]), app["model"]
    result = FedAvg(fraction_evaluate=0).start(grid, ArrayRecord(model.arrays(model.initial)), 5)
    assert result.train_metrics_clientapp[5]["loss"] < result.train_metrics_clientapp[1]["loss"] / 2
