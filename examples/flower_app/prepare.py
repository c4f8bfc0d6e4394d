"""Write a short job of each strategy, with its data, into the current folder.

cluster/    job.toml, a model of scikit-learn's digits, and a third of the rows for each of three devices
vertical/   job.toml, and scikit-learn's breast-cancer table as clinic.csv and lab.csv

A round trip on stock Flower takes seconds, so each job does much in few of them.
"""

from pathlib import Path

from umbel.server.simulation import digits, vertical

CLUSTER = """\
model = "digits.tflite"
label = "digit"
devices = 3
min_group = 1  # three devices cannot hide in pods, so each sees the others' updates
rounds = 1
local_steps = 300
round_timeout = 300
"""
VERTICAL = """\
model = "logistic"
parties = ["clinic", "lab"]
label_party = "clinic"
label = "diagnosis"
id = "patient"
epochs = 1
batch_size = 512
learning_rate = 1.0
"""

if __name__ == "__main__":
    for folder, demo, job in (
        (Path("cluster"), digits.demo, CLUSTER),
        (Path("vertical"), vertical.demo, VERTICAL),
    ):
        folder.mkdir()
        demo(folder).write_text(job)
    header, *rows = Path("cluster/train.csv").read_text().splitlines(keepends=True)
    for index in range(3):
        Path(f"cluster/device-{index + 1}.csv").write_text("".join([header, *rows[index::3]]))
