"""The phone page in Chromium as a Pixel 7, on this machine's processor. No real phone was measured.

A start lasts from opening the invite until data can be chosen, over loopback. A round is one of a real
job with eight native devices: 20 steps, masks, a centre's work in about a third of the rounds, a checkpoint
and the page's drawing. Starts, rounds and reading are the CPU time of the page's process, all its threads
together. A step is the best of several runs of SGD on batches of 32, beside the native trainer's.
"""

import io
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tests.support.deployment import Deployment
from tests.support.phone import new_phone, phone_browser, python_in, reach
from umbel.edge.phone import runtime_folder
from umbel.protocol.invite import Invite
from umbel.protocol.model_file import ModelFile

from .rows import Row, table
from .tables import write_job
from .wide.phone import join_with

SIZES = {"small": "MLP 64-64-10", "usual": "CNN 32, 64, dense 128", "large": "MLP 784-1024-256-10"}
_ROUNDS, _UNTIMED_ROUNDS, _PHOTOS = 9, 2, 10


def run() -> list[Row]:
    download = sum(path.stat().st_size for path in runtime_folder().rglob("*.gz")) / 1e6
    rows = [Row("The runtime, as first downloaded", download, "MB")]
    with tempfile.TemporaryDirectory() as scratch, phone_browser() as browser:
        for name, model in _export(Path(scratch)):
            with Deployment(Path(scratch) / name) as deployment:
                rows += _measure(name, model, deployment, browser)
    return rows


def _measure(name: str, path: Path, deployment: Deployment, browser: Any) -> Iterator[Row]:
    model, settings = ModelFile(path.read_bytes()), {"devices": 9, "rounds": 1000, "round_timeout": 600}
    title = f"{SIZES[name]} ({model.initial.size:,} weights)"
    job = write_job(deployment.folder, settings | {"model": path, "learning_rate": 0.01})
    deployment.serve(job).wait_for("Listening")

    with new_phone(browser) as phone:
        on_the_phone = python_in(phone.new_page(), f"127.0.0.1:{deployment.port}")
        step = on_the_phone(_step_ms, model.for_devices())
    yield Row(f"{title}: a step", step, "ms", "The native trainer", _step_ms(model.for_devices()))

    with new_phone(browser) as phone:
        lap = _stopwatch(browser)
        for what in "a first start", "a later start":
            for earlier in phone.pages:
                earlier.close()
            page, _ = phone.new_page(), lap()
            page.goto(Invite.read(deployment.invite).url)
            reach(page, "choosing")
            yield Row(f"{title}: {what}", lap(), "s")
        if name == "usual":
            yield from _photos(phone.pages[0], deployment.folder, lap)
        yield Row(f"{title}: a round", _round_seconds(phone.pages[0], model, deployment, lap), "s")


def _round_seconds(page: Any, model: ModelFile, deployment: Deployment, lap: Callable[[], float]) -> float:
    rng, data = np.random.default_rng(0), deployment.folder / "data.npz"
    np.savez(data, x=rng.random((500, *model.input_shape), np.float32), y=rng.integers(0, 10, 500))
    join_with(page, data)
    for index in range(8):
        deployment.join(f"pi-{index}", data)
    deployment.wait_for_history(_UNTIMED_ROUNDS)
    first, _ = len(deployment.history), lap()
    deployment.wait_for_history(first + _ROUNDS)
    seconds = lap() / (len(deployment.history) - first)
    if {entry["contributors"] for entry in deployment.history} != {9}:
        raise RuntimeError(f"A device sat out.\n{deployment.logs()}")
    return seconds


def _photos(page: Any, folder: Path, lap: Callable[[], float]) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    Image.fromarray(rng.integers(0, 256, (300, 400, 3), np.uint8)).resize((4000, 3000)).save(
        photo := io.BytesIO(), "JPEG"
    )
    (folder / "photo.jpg").write_bytes(photo.getvalue())
    page.locator(".class-name").first.fill("3")
    lap()
    page.locator("#classes [type=file]").first.set_input_files([folder / "photo.jpg"] * _PHOTOS)
    page.locator("#verdict", has_text=f"Ready: {_PHOTOS} photos").wait_for()
    yield Row("Reading a photo of 12 megapixels", lap() / _PHOTOS, "s")


def _stopwatch(browser: Any) -> Callable[[], float]:
    """Gives the CPU seconds that pages have used since it was last called."""
    session, last = browser.new_browser_cdp_session(), {}

    def lap() -> float:
        processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
        now = {each["id"]: each["cpuTime"] for each in processes if each["type"] == "renderer"}
        used = sum(seconds - last.get(process, 0) for process, seconds in now.items())
        last.update(now)
        return used

    return lap


def _step_ms(content: bytes) -> float:
    """Its source also runs in the page."""
    import time

    import numpy as np

    from umbel.edge import Optimizer, Trainer

    trainer, rng, times = Trainer(content), np.random.default_rng(0), []
    x, y = rng.random((640, *trainer.model.input_shape), np.float32), rng.integers(0, 10, 640)
    steps = 50 if len(content) < 100_000 else 5  # long enough for a browser's coarse clock
    for _ in range(25):
        start = time.perf_counter()
        trainer.fit(trainer.model.initial, x, y, steps, 32, Optimizer("sgd", 0.01), rng)
        times.append(time.perf_counter() - start)
    return 1e3 * min(times) / steps


def _export(folder: Path) -> Iterator[tuple[str, Path]]:
    import keras
    from keras.layers import Conv2D, Dense, Flatten, MaxPooling2D

    from umbel.edge import export

    convolutions = [
        layer for size in (32, 64) for layer in (Conv2D(size, 3, activation="relu"), MaxPooling2D())
    ]
    stacks = {
        "small": [keras.Input((64,)), Dense(64, activation="relu")],
        "usual": [keras.Input((28, 28, 1)), *convolutions, Flatten(), Dense(128, activation="relu")],
        "large": [keras.Input((784,)), Dense(1024, activation="relu"), Dense(256, activation="relu")],
    }
    for name, stack in stacks.items():
        model = keras.Sequential([*stack, Dense(10, activation="softmax")])
        model.compile(loss="sparse_categorical_crossentropy")
        export(model, path := folder / f"{name}.tflite")
        yield name, path


if __name__ == "__main__":
    print(table(run()))
