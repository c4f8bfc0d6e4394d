"""The `umbel` command, as a user runs it."""

import subprocess
import sys


def umbel(*arguments, cwd=None, status=0):
    """Run it, check its exit status and that it shows no traceback, and return all that it printed."""
    command = [sys.executable, "-P", "-m", "umbel.cli", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    printed = done.stdout + done.stderr
    assert done.returncode == status and "Traceback" not in printed, printed
    return printed
