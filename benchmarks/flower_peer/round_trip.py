"""The app in echo/ on a stock SuperLink with two SuperNodes."""

import re
import statistics
from pathlib import Path

from tests.support.superlink import SuperLink


def main(trips: int) -> dict[str, float]:
    link = SuperLink("echo", poll_seconds=0.1)
    for name in "ab":
        link.add_node(name, {"name": name})
    run = link.run(Path(__file__).with_name("echo"), "--run-config", f"trips={trips + 1}")
    run.wait(patience=3600)
    times = [float(seconds) for seconds in re.findall(r"A round trip took (\S+) s", run.log)]
    assert len(times) == trips + 1, run.log
    return {"seconds": statistics.median(times[1:])}  # the first installs the app
