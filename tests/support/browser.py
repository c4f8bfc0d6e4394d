"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

import pytest

FLAGS = (  # so that it calls no host of its own accord
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)


@contextmanager
def chromium(*flags):
    """A headless Playwright `Browser`, started with `flags` too. Skips the test where there is none."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not on the PATH. Install it: sudo apt-get install chromium")
    api = pytest.importorskip("playwright.sync_api", reason="Install Playwright: pip install playwright")
    with (
        api.sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=[*FLAGS, *flags]) as browser,
    ):
        yield browser
