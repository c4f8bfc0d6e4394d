"""A job over the link in which one device is the phone page, in Chromium."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support.deployment import wait_until
from tests.support.phone import new_phone, phone_browser, reach
from umbel.protocol.invite import Invite

from .interfaces import Interface, Job, join


def reload(job: Job) -> float:
    """From reloading the page until the phone contributes again."""
    deployment, everyone = job.deployment, len(job.files)
    with _joined(job) as (page, _):
        deployment.wait_for_history(2)
        start = time.perf_counter()
        page.reload()
        later = len(deployment.history) + 1  # the round under way may have its update already
        wait_until(lambda: everyone in (line["contributors"] for line in deployment.history[later:]))
        return time.perf_counter() - start


def _run(job: Job) -> float:
    deployment = job.deployment
    with _joined(job) as (page, start):
        if job.until:
            deployment.wait_for_history(job.until)
        else:
            reach(page, "ended")
        assert {line["contributors"] for line in deployment.history} == {len(job.files)}, deployment.logs()
        return time.perf_counter() - start


@contextmanager
def _joined(job: Job) -> Iterator[tuple[Any, float]]:
    """The page, and when the server started."""
    deployment, (own, *others), path = job.deployment, job.files, job.file()
    with phone_browser() as browser, new_phone(browser) as phone:
        page, start = phone.new_page(), time.perf_counter()
        deployment.serve(path)
        join(job, others)
        deployment.server.wait_for("Listening")
        page.goto(Invite.read(deployment.invite).url)
        reach(page, "choosing")
        join_with(page, job.files[own])
        yield page, start


def join_with(page: Any, data: Path) -> None:
    """Choose a file, or the photos in a folder for each class, and join."""
    kind, ready = (
        ("file", "rows") if data.is_file() else ("photos", f"{len(list(data.glob('*/*'))):,} photos")
    )
    if page.is_hidden(f"#{kind}-pane"):
        page.check(f"[name=kind][value={kind}]")
        page.wait_for_selector(f"#{kind}-pane")
    if data.is_file():
        page.set_input_files("#file", data)
    for index, folder in enumerate(sorted(data.glob("*/"))):
        if page.locator("#classes li").count() == index:
            page.tap("#add-class")
        row = page.locator("#classes li").nth(index)
        row.locator(".class-name").fill(folder.name)
        row.locator(".class-name").blur()  # as opening a file dialog does
        row.locator("[type=file]").set_input_files(sorted(folder.iterdir()))
    page.locator("#verdict[data-tone=good]", has_text=ready).wait_for()
    page.tap("#join")


PHONE = Interface("Phone page", _run)
