"""examples/flower_app with `flwr run`, on real SuperLinks and SuperNodes."""

import json
import sys
from pathlib import Path

import pytest

from support.command import umbel

HERE = Path(__file__).parent


@pytest.mark.timeout(1200)
def test_both_strategies_finish_a_short_run(isolated, tmp_path):
    isolated(sys.executable, HERE / "run_example.py", PYTHONPATH=HERE.parent)
    logs = "\n".join(log.read_text()[-3000:] for log in tmp_path.glob("*-run.log"))
    assert logs.count("Finished in") == 2, logs
    cluster, vertical = (
        json.loads((tmp_path / "runs" / name / "result.json").read_text()) for name in ("cluster", "vertical")
    )
    assert cluster["rounds_completed"] == 1 and cluster["metrics"]["accuracy"] > 0.85
    assert vertical["rows_matched"] == 569 and vertical["metrics"]["auc"] > 0.9
    assert all(list((tmp_path / "homes" / party).glob("vertical/*/model")) for party in ("clinic", "lab"))
    umbel("predict", "homes/device-1", "--data", "cluster/test.csv", "--out", "digits.csv", cwd=tmp_path)
    assert len((tmp_path / "digits.csv").read_text().splitlines()) == 361
