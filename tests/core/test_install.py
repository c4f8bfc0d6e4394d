"""Umbel installed outside the checkout, with no extras."""

import json
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_plain_install_runs_the_demo(tmp_path, source):
    """It is built and installed offline: what it needs is linked in from the test environment."""
    copy, site = tmp_path / "source", tmp_path / "site"
    for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, copy)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for step in ["init"], ["add", "."], ["commit", "-m", "Snapshot"]:
            run(*git, *step, cwd=copy)
        package = f"git+{copy.as_uri()}"
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", "--no-index", "--no-deps"]
    run(*pip, "--no-build-isolation", "--no-compile", "--target", site, package)
    shutil.rmtree(copy)
    for path in required_by(site):
        (site / path.name).symlink_to(path)

    start = (
        f"import sys; sys.path.insert(0, {str(site)!r}); from umbel.cli.main import main; sys.exit(main())"
    )
    run(sys.executable, "-S", "-P", "-c", start, "simulate", "--out", "run", cwd=tmp_path)
    result = json.loads((tmp_path / "run" / "result.json").read_text())
    assert result["metrics"]["accuracy"] >= 0.93 and not (site / "tensorflow").exists()
    assert (tmp_path / "run" / "model.tflite").exists() and not (tmp_path / "run" / "model.keras").exists()


def required_by(site):
    """The top-level files of everything that the installed Umbel declares, and of nothing else."""
    (umbel,) = metadata.distributions(path=[str(site)])
    queue, seen, paths = [(umbel, "")], set(), set()
    for distribution, extra in queue:
        for requirement in map(Requirement, distribution.requires or ()):
            wanted = requirement.marker is None or requirement.marker.evaluate({"extra": extra})
            for key in [(requirement.name, one) for one in ("", *requirement.extras) if wanted]:
                if key not in seen:
                    seen.add(key)
                    found = metadata.distribution(requirement.name)
                    queue.append((found, key[1]))
                    paths |= {
                        found.locate_file(file.parts[0]) for file in found.files if file.parts[0] != ".."
                    }
    return paths
