"""`umbel audit` as a user runs it, and the rule behind its verdicts."""

import numpy as np

from support.command import umbel
from umbel.server.simulation.audit.findings import Audit, Scores, judge
from umbel.server.simulation.audit.report import report


def test_a_clean_audit_exits_0_and_leaves_nothing_behind(tmp_path):
    printed = umbel("audit", "--demo", "vertical", "--set", "epochs=5", cwd=tmp_path)
    assert "Result: no leak found" in printed and "LEAK" not in printed
    assert "class balance" in printed and "569 ids" in printed and "split learning" in printed
    assert not list(tmp_path.iterdir())


def test_a_leak_exits_1_and_names_the_setting():
    printed = umbel("audit", "--set", "min_group=1", "--set", "rounds=6", status=1)
    assert "Result: LEAK" in printed and "min_group = 1 lets" in printed and "FedAvg" in printed


def test_a_bad_job_exits_2(tmp_path):
    (tmp_path / "job.toml").write_text('model = "m.tflite"\nrunds = 3\n')
    assert "Did you mean 'rounds'?" in umbel("audit", tmp_path / "job.toml", status=2)


def verdict(rng, trials, umbel, baseline=1.0):
    scores = ((rng.random(trials) < rate).astype(float) for rate in (0.6, umbel, baseline))
    return judge("role", "labels", "A label", [Scores("guess", 0.5, *scores)])


def test_luck_is_no_leak_and_a_real_gain_is():
    rng = np.random.default_rng(0)
    assert "leak" not in {
        verdict(rng, trials, 0.6).verdict for trials in (2, 5, 20, 2000) for _ in range(500)
    }
    assert {verdict(rng, 2000, 0.75).verdict for _ in range(100)} == {"leak"}


def test_a_check_that_fails_on_the_baseline_proves_nothing():
    finding = verdict(np.random.default_rng(0), 2000, 0.6, baseline=0.6)
    assert finding.verdict == "unproven"
    assert "Result: nothing proven" in report(Audit("A run", "none", [finding], [], []))
