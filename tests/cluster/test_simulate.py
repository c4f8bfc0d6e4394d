"""`umbel simulate` and `umbel predict`, as commands and from Python."""

import csv
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from support.command import umbel
from support.fleet import blobs
from support.models import exported, keras_file
from umbel.cli.main import main
from umbel.protocol.errors import InputError
from umbel.server import simulate
from umbel.server.simulation import fork, partition

NAMES = np.array(["red", "green", "=blue"])


def write_csv(path, rows, seed=0, order=(0, 1, 2, 3), separator=","):
    x, y = blobs(rows, seed)
    lines = [["label", *("abcd"[index] for index in order)]]
    lines += [[name, *map(str, row[list(order)])] for name, row in zip(NAMES[y], x, strict=True)]
    path.write_text("\n".join(map(separator.join, lines)))
    return NAMES[y]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def job(tmp_path):
    for name, rows, seed in ("train", 900, 0), ("test", 500, 1):
        x, y = blobs(rows, seed)
        np.savez(tmp_path / name, x=x, y=y)
    data = {"data": tmp_path / "train.npz", "test": tmp_path / "test.npz"}
    return {"model": exported("tiny"), "rounds": 5, "simulate": data}


def test_the_demo_trains_and_its_model_predicts(tmp_path):
    printed = umbel("simulate", cwd=tmp_path)
    run = tmp_path / "runs" / "cluster-1"
    result = json.loads((run / "result.json").read_text())
    assert result["status"] == "finished" and result["metrics"]["accuracy"] >= 0.93
    assert result["rounds_completed"] == 30 and "Round 30/30: loss" in printed
    assert min(result[key] for key in ("train_seconds", "round_trips", "bytes_up", "bytes_down")) > 0
    history = [json.loads(line) for line in (run / "history.jsonl").read_text().splitlines()]
    assert [entry["round"] for entry in history] == list(range(1, 31))
    assert history[-1]["loss"] < history[0]["loss"] / 3

    umbel("predict", run, "--data", run / "demo" / "test.csv", "--out", tmp_path / "scores.csv")
    scores, truth = read_csv(tmp_path / "scores.csv"), read_csv(run / "demo" / "test.csv")
    assert list(scores[0]) == ["prediction", *(f"p_{digit}" for digit in range(10))]
    right = np.mean([a["prediction"] == b["digit"] for a, b in zip(scores, truth, strict=True)])
    assert right == pytest.approx(result["metrics"]["accuracy"])
    model = (run / "model.tflite").read_bytes()
    onto_model = "--out", run / "model.tflite"
    assert "would overwrite" in umbel("predict", run, "--data", run / "demo/test.csv", *onto_model, status=2)
    assert "is a .tar.gz file" in umbel("bundle", "--target", "pi64", *onto_model, status=2)
    assert (run / "model.tflite").read_bytes() == model
    assert "already holds a run" in umbel("simulate", "--out", run, status=2)
    assert json.loads((run / "result.json").read_text()) == result


def test_a_terminal_gets_a_bar_with_the_live_loss(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "umbel.cli", "simulate", "--set", "rounds=3"]
    subprocess.run(command, cwd=tmp_path, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(ours, 1 << 16).decode()
    assert "━" in shown and "Round 3/3" in shown and "loss" in shown


def test_a_keras_file_is_exported_and_comes_back_trained(job, tmp_path):
    run = simulate(job | {"model": keras_file("tiny")}, out=tmp_path / "run")
    check = (
        "import keras, numpy as np; test = np.load('test.npz');"
        "print((keras.saving.load_model('run/model.keras')(test['x']).numpy().argmax(1) == test['y']).mean())"
    )
    scored = subprocess.run([sys.executable, "-c", check], cwd=tmp_path, capture_output=True, check=True)
    assert float(scored.stdout) == pytest.approx(run.metrics["accuracy"]) and run.metrics["accuracy"] > 0.85


def test_skew_and_drop_outs_are_repeatable_on_any_number_of_cores(job, tmp_path, monkeypatch):
    changes = {"devices": 24, "rounds": 10, "simulate.dirichlet": 0.5, "simulate.dropout": 0.2}
    first = simulate(job, set=changes, out=tmp_path / "first")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    second = simulate(job, set=changes, out=tmp_path / "second")
    assert (first.folder / "model.tflite").read_bytes() == (second.folder / "model.tflite").read_bytes()
    dropped = [why for entry in first.history for why in entry["sat_out"].values() if why == "it dropped out"]
    assert 0.1 < len(dropped) / 240 < 0.3 and first.metrics["accuracy"] > 0.8


def test_a_dirichlet_split_deals_every_row_once_and_skews_the_classes():
    labels = np.arange(6000) % 10
    for alpha, low, high in (0.1, 0.5, 1), (100, 0.1, 0.15):
        shares = partition.dirichlet(labels, 20, alpha, np.random.default_rng(0))
        assert sorted(np.concatenate(shares)) == list(range(6000))
        assert (
            low
            < np.mean([np.bincount(labels[rows]).max() / len(rows) for rows in shares if len(rows)])
            < high
        )


def test_a_file_per_device_with_text_labels_and_columns_in_any_order(job, tmp_path):
    (tmp_path / "fleet").mkdir()
    for index in range(9):
        order, separator = ((2, 0, 3, 1), ";") if index % 4 == 0 else ((0, 1, 2, 3), ",")
        write_csv(tmp_path / "fleet" / f"pi-{index}.csv", 60, index, order, separator)
    truth = write_csv(tmp_path / "new.csv", 300, 77, (3, 2, 1, 0))
    run = simulate(job | {"simulate": {"data": tmp_path / "fleet"}}, out=tmp_path / "run")
    assert run.history[0]["contributors"] == 9 and run.result["metrics_on"] == "the devices' own rows"
    assert (
        main(
            [
                "predict",
                str(run.folder),
                "--data",
                str(tmp_path / "new.csv"),
                "--out",
                str(tmp_path / "p.csv"),
            ]
        )
        == 0
    )
    predicted = [row["prediction"] for row in read_csv(tmp_path / "p.csv")]
    assert "=blue" not in predicted
    assert np.mean(np.char.lstrip(predicted, "'") == truth) > 0.85


@pytest.mark.parametrize("damaged", [3, 4, 8])
def test_the_first_bad_file_of_a_fleet_is_named_whichever_process_reads_it(job, tmp_path, damaged):
    (tmp_path / "fleet").mkdir()
    for index in range(9):
        write_csv(path := tmp_path / "fleet" / f"pi-{index}.csv", 20, index, (0, 1, 2, 3))
        if index >= damaged:
            path.write_text("one,two\n1,2\n")
    with pytest.raises(InputError, match=f"pi-{damaged}.csv"):
        simulate(job | {"simulate": {"data": tmp_path / "fleet"}}, out=tmp_path / "run")


def test_results_from_forks_keep_their_order(monkeypatch):
    monkeypatch.setattr(fork, "usable_processes", lambda: 3)
    for count in 0, 1, 3, 7:
        results = fork.map_in_forks(lambda item: (item, os.getpid()), range(count))
        assert [item for item, _ in results] == list(range(count))
        assert len({pid for _, pid in results}) == min(count, 3)


def test_a_folder_of_images_per_class(tmp_path):
    rng = np.random.default_rng(0)
    for channel, name in enumerate(["red", "green"]):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for index in range(45):
            pixels = rng.integers(0, 100, (20, 30, 3), np.uint8)
            pixels[..., channel] += 120
            Image.fromarray(pixels).save(tmp_path / "photos" / name / f"{index}.png")
    job = {
        "model": exported("tiny_images"),
        "devices": 9,
        "rounds": 4,
        "simulate": {"data": tmp_path / "photos"},
    }
    run = simulate(job, out=tmp_path / "run")
    assert (
        main(
            ["predict", str(run.folder), "--data", str(tmp_path / "photos"), "--out", str(tmp_path / "p.csv")]
        )
        == 0
    )
    scores = read_csv(tmp_path / "p.csv")
    assert len(scores) == 90 and all(row["file"].startswith(row["prediction"]) for row in scores)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("round=5", "Did you mean 'rounds'"),
        ("share=gradients", "Did you mean 'gradient'"),
        ("simulate.dirichelt=1", "Did you mean 'dirichlet'"),
        ("strategy=clusters", "Did you mean 'cluster'"),
        ("rounds=0", "rounds must be at least 1"),
        ("rounds=many", "rounds must be a whole number"),
        ("learning_rate=nan", "learning_rate must be a number"),
        ("devices=2", "devices must be at least 3"),
        ("devices=5", "min_group = 1"),
        ("targets=3", "Use targets = 1"),
        ("mix=median", 'Use mix = "mean"'),
        ("simulate.dropout=1", "must be below 1"),
        ('classes=["a"]', "classes lists 1 names"),
        ("model=missing.tflite", "missing.tflite, does not exist"),
        ("simulate.data=missing.npz", "missing.npz"),
        ("rounds", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_before_training(job, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        simulate(job, set=[change], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("which", ["train", "test"])
@pytest.mark.parametrize(
    ("x", "y"),
    [
        (np.zeros((30, 5)), np.zeros(30, int)),
        (np.full((30, 4), "a"), np.zeros(30, int)),
        (np.full((30, 4), np.nan), np.zeros(30, int)),
        (np.zeros((30, 4)), np.arange(30) % 3 + 1),
        (np.zeros((30, 4)), np.zeros(29, int)),
        (np.zeros((30, 4)), np.array(list("abcde") * 6)),
    ],
    ids=["shape", "type", "not finite", "label range", "label count", "too many names"],
)
def test_bad_data_are_refused_naming_the_file(job, tmp_path, which, x, y):
    np.savez(tmp_path / which, x=x, y=y)
    with pytest.raises(InputError, match=f"{which}.npz"):
        simulate(job, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_folder_with_other_files_is_left_alone(job, tmp_path):
    with pytest.raises(InputError, match="already holds other files"):
        simulate(job, out=tmp_path)
