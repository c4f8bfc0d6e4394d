"""The demo of cluster gossip: scikit-learn's 8x8 digits, from the UCI Optical Recognition data set."""

import shutil
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

_HELD_OUT, _DEVICES = 360, 12
_JOB = f"""\
strategy = "cluster"
model = "digits.tflite"
label = "digit"
devices = {_DEVICES}
rounds = 30

[simulate]
data = "train.csv"
test = "test.csv"
"""


def demo(folder: Path) -> Path:
    """Write the demo's data, model and job into `folder`, and return the job's path.

    `devices/` has the training rows again, a file a device, for trying the job with `umbel serve`.
    """
    # Importing scikit-learn would take longer than the whole demo.
    source = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    rows = np.random.default_rng(0).permutation(np.loadtxt(str(source), delimiter=","))
    header = ",".join([*(f"pixel_{index}" for index in range(64)), "digit"])
    test, train = rows[:_HELD_OUT], rows[_HELD_OUT:]
    shares = {f"devices/{index + 1}.csv": train[index::_DEVICES] for index in range(_DEVICES)}
    (folder / "devices").mkdir(exist_ok=True)
    for name, part in {"test.csv": test, "train.csv": train, **shares}.items():
        np.savetxt(folder / name, part, "%d", ",", header=header, comments="")
    shutil.copyfile(Path(__file__).with_name("digits.tflite"), folder / "digits.tflite")
    (folder / "job.toml").write_text(_JOB)
    return folder / "job.toml"
