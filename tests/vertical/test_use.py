"""After training: scoring, opening, resuming, and the commands."""

import dataclasses
import itertools
import json

import numpy as np
import pytest
from vertical.harness import Federation, make_columns, read_rows, train, write_files
from vertical.reference import ACTIVATIONS, OUTPUTS

from support.command import umbel
from umbel.protocol.errors import InputError
from umbel.protocol.vertical import messages as m
from umbel.protocol.vertical import sweep
from umbel.server import simulate
from umbel.server.simulation.vertical import open_model, predict
from umbel.strategies.vertical import parties


def mixed_columns(output, seed):
    columns = make_columns(output, rows=300, widths=(2, 2, 1), seed=seed)
    shop = columns["shop"]
    shop["city"] = np.array(["Oslo", "", "Pune", "Rome"])[np.arange(300) % (3 + seed)]
    shop["shop_0"] = np.where(np.arange(300) % 20, (1e6 + 3 * shop["shop_0"]).astype(str), "")
    shop["shop_1"] = shop["shop_1"] * 1e-5 * (1 + 9 * seed)
    return columns


@pytest.mark.parametrize("model", [{}, {"model": "mlp", "hidden": [4]}], ids=str)
def test_a_grid_that_polls_scores_in_fewer_round_trips(monkeypatch, model):
    def run():
        federation = Federation(make_columns(rows=3000), model | {"epochs": 2}, consents=["predict"]).run()
        metrics = federation.outcome["metrics"]
        federation.run(dataclasses.replace(federation.job, task="predict"))
        lines = federation.devices["bank"].store.get("predictions.csv").decode().splitlines()[1:]
        return federation.outcome["round_trips"], metrics, [float(line.split(",")[-1]) for line in lines]

    monkeypatch.setattr(sweep, "_FORWARD_CELLS", 1)
    many, metrics, scores = run()
    monkeypatch.setattr(parties, "_POLLED_SECONDS", 0)
    few, polled_metrics, polled_scores = run()
    assert few < many / 3 and polled_metrics == pytest.approx(metrics, abs=0.02)
    assert polled_scores == pytest.approx(scores, abs=0.05) and np.std(scores) > 0.1


def in_the_clear(path, columns):
    """The opened model applied to raw cells, as the manual says."""
    if path.suffix == ".npz":
        model = np.load(path)
        keys = "party", "column", "kind", "category", "fill", "low", "high"
        features = [dict(zip(keys, row, strict=True)) for row in zip(*map(model.get, keys), strict=True)]
        layers = [(model[f"weights_{n}"], model[f"bias_{n}"]) for n in range(3)]
    else:
        rows = read_rows(path)
        table = np.array([[float(row[key]) for key in row if key.startswith("coefficient")] for row in rows])
        features, layers = rows[:-1], [(table[:-1], table[-1])]

    def values(feature):
        cells = columns[feature["party"]][feature["column"]]
        if feature["kind"] == "category":
            return cells == feature["category"]
        filled = [float(feature["fill"] if cell == "" else cell) for cell in cells]
        return np.clip(filled, float(feature["low"]), float(feature["high"]))

    signal = np.column_stack(list(map(values, features)))
    for weights, bias in layers[:-1]:
        signal = ACTIVATIONS[str(model["activation"])](signal @ weights + bias)
    return signal @ layers[-1][0] + layers[-1][1]


@pytest.mark.parametrize(
    ("output", "settings"),
    [
        *((output, {"model": output}) for output in OUTPUTS),
        ("linear", {"model": "linear", "learning_rate": 0.05}),
        *(
            (output, {"model": "mlp", "hidden": [6, 5], "output": output, "activation": activation})
            for output, activation in zip(OUTPUTS, itertools.cycle(ACTIVATIONS))
        ),
    ],
)
def test_the_opened_model_gives_the_same_predictions(tmp_path, output, settings):
    job = write_files(tmp_path, mixed_columns(output, 0), epochs=4, **settings)
    folder, new = simulate(job, out=tmp_path / "run", quiet=True).folder, mixed_columns(output, 1)
    del new["bank"]["label"]
    predict(folder, write_files(tmp_path / "new", new)["simulate"]["data"], tmp_path / "scores.csv")
    opened = tmp_path / ("opened.npz" if settings["model"] == "mlp" else "opened.csv")
    open_model(folder, list(new), opened)
    names = {"logistic": ["p_1"], "softmax": ["p_0", "p_1", "p_2"]}.get(output, ["prediction"])
    joint = np.array([[float(row[name]) for name in names] for row in read_rows(tmp_path / "scores.csv")])
    assert np.ptp(joint) > 0.01
    np.testing.assert_allclose(joint, OUTPUTS[output](in_the_clear(opened, new)), rtol=1e-3, atol=2e-4)


def test_coefficients_are_in_the_columns_own_units(tmp_path):
    columns = make_columns(rows=2000, widths=(1, 1))
    columns["shop"]["shop_0"] = 5000 + 1000 * columns["shop"]["shop_0"]
    columns["bank"]["label"] = 7 + 3 * columns["bank"]["bank_0"] - 0.002 * columns["shop"]["shop_0"]
    simulate(write_files(tmp_path, columns, model="linear"), out=tmp_path / "run", quiet=True)
    open_model(tmp_path / "run", ["bank", "shop"], tmp_path / "opened.csv")
    opened = {row["feature"]: float(row["coefficient"]) for row in read_rows(tmp_path / "opened.csv")}
    assert opened == pytest.approx({"bank_0": 3, "shop_0": -0.002, "(intercept)": 7}, rel=0.005)


def test_the_demo_trains_scores_and_opens_from_the_command_line(tmp_path):
    printed = umbel("simulate", "--demo", "vertical", "--out", "run", cwd=tmp_path)
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert "569 of its 569 ids" in printed and result["rows_matched"] == 569
    assert result["status"] == "finished" and result["metrics"]["auc"] > 0.98
    clinic, lab = (["--data", f"{name}=run/demo/{name}.csv"] for name in ("clinic", "lab"))
    assert "for lab" in umbel("predict", "run", *clinic, "--out", "scores.csv", cwd=tmp_path, status=2)
    umbel("predict", "run", *clinic, *lab, "--out", "scores.csv", cwd=tmp_path)
    scores, truth = read_rows(tmp_path / "scores.csv"), read_rows(tmp_path / "run/demo/clinic.csv")
    assert list(scores[0]) == ["patient", "prediction", "p_benign", "p_malignant"]
    assert np.mean([s["prediction"] == t["diagnosis"] for s, t in zip(scores, truth, strict=True)]) > 0.96
    command = "open", "run", "--out", "model.csv", "--consent", "clinic"
    assert "lab has not consented" in umbel(*command, cwd=tmp_path, status=2)
    umbel(*command, "lab", cwd=tmp_path)
    assert len(read_rows(tmp_path / "model.csv")) == 31


@pytest.mark.parametrize("task", ["predict", "open"])
def test_a_party_that_has_not_consented_stops_the_task(task):
    federation = train(make_columns(), epochs=1)
    bank = federation.devices["bank"]
    bank.profile = dataclasses.replace(bank.profile, consents=frozenset([task]))
    with pytest.raises(InputError, match=f"shop: .*--consent {task}"):
        federation.run(dataclasses.replace(federation.job, task=task))
    assert all(name.startswith("vertical/") for name in bank.store.files)


def test_a_run_that_diverged_has_no_model_to_open(tmp_path):
    with pytest.raises(InputError, match="diverged"):
        simulate(write_files(tmp_path, make_columns(), learning_rate=3e3), out=tmp_path / "run", quiet=True)
    with pytest.raises(InputError, match="did not finish"):
        open_model(tmp_path / "run", ["bank", "shop"], tmp_path / "opened.csv")


def test_a_damaged_share_is_refused():
    federation = Federation(make_columns(), {"epochs": 1}, consents=["predict"]).run()
    files = federation.devices["shop"].store.files
    (name,) = [name for name in files if name.endswith("/model")]
    files[name] = files[name][:-5] + bytes([files[name][-5] ^ 1]) + files[name][-4:]
    with pytest.raises(InputError, match=r"shop: .*damaged"):
        federation.run(dataclasses.replace(federation.job, task="predict"))


@pytest.mark.parametrize(
    ("kind", "count"),
    [(m.Match, 1), (m.Start, 1), (m.Rebased, 2), (m.Turn, 14), (m.Score, 2), (m.Save, 2), (m.Finish, 1)],
)
def test_a_run_that_loses_a_message_goes_on_to_the_same_quality(kind, count):
    columns, settings, seen = make_columns(rows=400), {"epochs": 6, "l2": 0.001}, itertools.count(1)

    def lose(party, request):
        return party == "shop" and isinstance(request, kind) and next(seen) == count

    whole, resumed = train(columns, **settings), Federation(columns, settings, lose=lose).run()
    assert len({each.attempt for each in resumed.traffic}) == 2
    assert [entry["epoch"] for entry in resumed.history] == [1, 2, 3, 4, 5, 6]
    ours, expected = (run.weights()[0] / run.plan.weight_scale for run in (resumed, whole))
    np.testing.assert_allclose(ours, expected, atol=0.1)


@pytest.mark.parametrize(
    ("column", "cell", "cause"), [("id", "new", "not those that this run began"), ("label", 2, "a class")]
)
def test_resuming_with_other_data_is_refused(column, cell, cause):
    columns, saves = make_columns(), itertools.count(1)

    def lose(party, request):
        if party == "bank" and isinstance(request, m.Save) and next(saves) == 2:
            federation.devices["bank"].source.data[column].values[0] = cell
            return True

    federation = Federation(columns, {"epochs": 3}, lose=lose)
    with pytest.raises(InputError, match=cause):
        federation.run()


def test_a_seed_repeats_a_simulation():
    first, again, other = (train(make_columns(), epochs=1, seed=seed).weights()[0] for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).all()
