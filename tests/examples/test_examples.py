"""Each example, run with the commands in its README, reaches the quality that its README states."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

EXAMPLES = Path(__file__).parents[2] / "examples"


def follow_readme(name, folder):
    """Returns the README's text and the run's result."""
    for pattern in "*.py", "job.toml":
        for source in (EXAMPLES / name).glob(pattern):
            shutil.copy(source, folder)
    readme = (EXAMPLES / name / "README.md").read_text()
    commands = "".join(re.findall(r"```sh\n(.*?)```", readme, re.DOTALL))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", commands], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (folder / "run/report.html").is_file()
    return readme, json.loads((folder / "run/result.json").read_text())


def stated(pattern, readme):
    return float(re.search(pattern, readme)[1])


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_images(tmp_path):
    readme, result = follow_readme("images", tmp_path)
    rows = rows_of(tmp_path / "predictions.csv")
    right = [Path(row["file"]).parent.name == row["prediction"] for row in rows]
    assert len(right) == 360
    assert min(np.mean(right), result["metrics"]["accuracy"]) > stated(r"over (\d+)%", readme) / 100


def test_sensor(tmp_path):
    readme, result = follow_readme("sensor", tmp_path)
    predicted = [row["prediction"] for row in rows_of(tmp_path / "predictions.csv")]
    right = np.load(tmp_path / "data/test.npz")["y"] == predicted
    assert min(np.mean(right), result["metrics"]["accuracy"]) > stated(r"over (\d+)%", readme) / 100
    assert {len(set(np.load(path)["y"])) for path in (tmp_path / "data/devices").iterdir()} == {2}


def test_three_parties(tmp_path):
    readme, result = follow_readme("three_parties", tmp_path)
    data = tmp_path / "data"
    known = [{row["customer"] for row in rows_of(data / f"{party}.csv")} for party in result["rows"]]
    assert len(known) == 3 and result["rows_matched"] == len(set.intersection(*known))

    outcomes = {row["customer"]: row["defaulted"] == "yes" for row in rows_of(data / "new/outcomes.csv")}

    def auc(rows, scores):
        assert len(rows) == 1000
        return roc_auc_score([outcomes[row["customer"]] for row in rows], scores)

    scored = rows_of(tmp_path / "scores.csv")
    assert auc(scored, [float(row["p_yes"]) for row in scored]) > stated(r"over (0\.\d+)", readme)

    def features(rows):
        return [
            [np.log(float(row["income"] or 36_000)), float(row["debt_ratio"]), row["housing"] == "rents"]
            for row in rows
        ]

    old, new = rows_of(data / "bank.csv"), rows_of(data / "new/bank.csv")
    alone = LogisticRegression().fit(features(old), [row["defaulted"] == "yes" for row in old])
    assert auc(new, alone.decision_function(features(new))) < stated(r"under (0\.\d+)", readme)
    assert "late_bills" in (tmp_path / "coefficients.csv").read_text()
