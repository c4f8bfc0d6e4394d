"""What the page is given, with no browser."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from umbel.protocol.errors import InputError
from umbel.protocol.invite import Address
from umbel.server.home import ServerHome
from umbel.server.job_file import load_job
from umbel.server.page.curves import MOST_POINTS, Curves
from umbel.server.page.live import OperatorPage
from umbel.server.run_folder import RunFolder

JOB = load_job({"model": "m", "rounds": 5})
TOKEN = "t" * 32


def round_line(n, **more):
    return {"round": n, "loss": 1 / n, "seconds": 2 * n, "bytes_up": 10 * n, "bytes_down": 30 * n, **more}


@given(st.integers(0, 5 * MOST_POINTS), st.randoms(use_true_random=False, note_method_calls=False))
def test_each_point_is_the_mean_and_range_of_its_rounds(length, rng):
    pattern = [rng.choice([math.nan, math.inf, rng.uniform(-5, 5), rng.uniform(0, 1)]) for _ in range(13)]
    values, curves = [pattern[n % 13] * (1 + n) for n in range(length)], Curves()
    for value in values:
        curves.add({"loss": value})
    table = curves.table()
    ends = table["steps"]
    assert min(length, MOST_POINTS // 2) <= len(ends) <= MOST_POINTS and max(ends, default=0) == length
    groups = [list(filter(math.isfinite, values[a:b])) for a, b in zip([0, *ends], ends, strict=False)]
    assert ("loss" in table["series"]) == any(groups)
    if any(groups):
        loss = table["series"]["loss"]
        assert loss["mean"] == pytest.approx([sum(g) / len(g) if g else None for g in groups], abs=1e-6)
        assert loss["low"] == [min(g, default=None) for g in groups]
        assert loss["high"] == [max(g, default=None) for g in groups]


def test_rounds_and_epochs_count_their_costs_alike(tmp_path):
    def epoch_line(n):
        return {key.replace("round", "epoch"): value for key, value in round_line(n).items()}

    for name, line in ("rounds", round_line), ("epochs", epoch_line):
        with RunFolder(tmp_path / name, JOB) as folder:
            for n in 1, 2, 3:
                folder.record(line(n))
            folder.show(step=3, steps=5)
            seen = folder.snapshot()
        assert seen["totals"] == {"seconds": 6, "round_trips": 0, "bytes_up": 30, "bytes_down": 90}
        assert seen["curves"]["series"]["bytes_up"]["mean"] == [10, 10, 10]
        assert seen["seconds_left"] == 4


def test_a_resumed_run_shows_its_earlier_rounds_and_drops_the_old_report(tmp_path):
    with pytest.raises(KeyboardInterrupt), RunFolder(tmp_path, JOB) as folder:
        for n in 1, 2:
            folder.record(round_line(n, sat_out={"pi": f"reason {n}"}))
        folder.save({})
        raise KeyboardInterrupt
    assert json.loads((tmp_path / "result.json").read_text())["status"] == "interrupted"
    assert '"status":"interrupted"' in (tmp_path / "report.html").read_text()
    with RunFolder(tmp_path, JOB) as folder:
        seen = folder.snapshot()
        assert not (tmp_path / "report.html").exists()
    assert (seen["status"], seen["curves"]["series"]["loss"]["mean"]) == ("running", [1, 0.5])
    assert seen["absentees"] == [("pi", 2, "reason 2")]


def test_polling_reads_no_history_and_does_not_grow_with_it(tmp_path):
    with RunFolder(tmp_path, JOB) as folder:
        route, sizes = OperatorPage(TOKEN, folder), []
        for n in range(1, 32 * MOST_POINTS + 1):
            folder.record(round_line(n))
            folder.history.clear()
            if n in (2 * MOST_POINTS, 32 * MOST_POINTS):
                body = route("/operator/state", {"authorization": f"Bearer {TOKEN}"})[2]
                assert json.loads(body)["curves"]["steps"][-1] == n
                sizes.append(len(body))
    assert sizes[1] < 1.2 * sizes[0]


def test_only_the_token_opens_the_state(tmp_path):
    with RunFolder(tmp_path, JOB) as folder:
        route = OperatorPage(TOKEN, folder)
        for offered in "", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", TOKEN, "Bearer \udcff":
            assert route("/operator/state", {"authorization": offered})[0] == 401
        assert route(f"/operator/state?token={TOKEN}", {})[0] == 401
        status, _, shell = route("/operator/", {})
        assert status == 200 and folder.run.hex().encode() not in shell and TOKEN.encode() not in shell
        assert route("/", {}) is None


def test_removing_the_token_replaces_it_and_an_emptied_one_opens_nothing(tmp_path):
    home = ServerHome.create(tmp_path, Address("localhost", 1))
    first = home.operator_token
    home.token_file.unlink()
    assert home.operator_token == home.operator_token != first
    assert home.token_file.stat().st_mode & 0o777 == 0o600
    home.token_file.write_text("\n")
    with pytest.raises(InputError, match="Remove it"):
        _ = home.operator_token
