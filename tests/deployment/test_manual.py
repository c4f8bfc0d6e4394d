"""The code in docs/server.md works as it is written."""

import re
import sys
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs/server.md"


def test_an_own_server_app_and_client_app_run_on_the_link(deployment, monkeypatch):
    server_code, client_code = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    monkeypatch.chdir(deployment.folder)
    how = {"umbel": (sys.executable, "-c"), "env": {"HOME": str(deployment.folder)}}
    server = deployment.start("server", server_code, **how)
    devices = [deployment.start(name, client_code, name, **how) for name in "ab"]
    assert [process.wait() for process in (server, *devices)] == [0, 0, 0], deployment.logs()
    assert "[array([3., 3., 3.])]" in server.log
