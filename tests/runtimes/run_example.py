"""Follows docs/flower.md in the current folder, for both strategies at once."""

import subprocess
import sys
from pathlib import Path

from support.superlink import SuperLink

APP = Path(__file__).parents[2] / "examples/flower_app"
NODES = {"cluster": ["device-1", "device-2", "device-3"], "vertical": ["clinic", "lab"]}

if __name__ == "__main__":
    links = [SuperLink(strategy) for strategy in NODES]
    subprocess.run([sys.executable, APP / "prepare.py"], check=True)
    subprocess.run(["umbel", "init", "federation", "--address", "127.0.0.1:9093"], check=True)
    for link in links:
        for name in NODES[link.name]:
            config = {"invite": "federation/invite.txt", "data": f"{link.name}/{name}.csv", "min-group": 1}
            link.add_node(name, config | {"name": name, "home": f"homes/{name}"})
    runs = [link.run(APP, "-c", f'job="{link.name}/job.toml" out="runs/{link.name}"') for link in links]
    sys.exit(max(run.wait(patience=3600) for run in runs))
