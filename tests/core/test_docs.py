"""The manual matches the product."""

import json
import os
import re
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support.deployment import reserve_port

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def test_the_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/make_reference.py"))["page"]()
    assert page == (ROOT / "docs/reference.md").read_text(), "Run docs/make_reference.py."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                link
            )


def test_the_readme_simulates_and_serves_as_written(tmp_path):
    readme = (ROOT / "README.md").read_text()
    sections = readme[readme.index("## Simulate") : readme.index("## Put a client")]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with reserve_port() as holder:
        script = "".join(re.findall(r"```sh\n(.*?)```", sections, re.DOTALL))
        script = script.replace(":8443", f":{holder.getsockname()[1]}")
        shell = subprocess.Popen(["sh", "-ec", script], cwd=tmp_path, env=env, start_new_session=True)
        try:
            assert shell.wait(300) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert json.loads((tmp_path / "runs/served/result.json").read_text())["metrics"]["accuracy"] > 0.93
    assert len(list(tmp_path.glob("homes/*/model.tflite"))) == 12
