"""The page in Chromium as a Pixel 7, in real deployments beside native devices."""

import base64
import io
import re
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from support.deployment import PATIENCE
from support.models import exported
from support.phone import reach
from umbel.protocol.invite import Invite
from umbel.server.simulation import digits

pytestmark = pytest.mark.phone

MARKUP = "<img src=x onerror=alert(1)>"
COUNT_WAKE_LOCKS = """
    const request = WakeLock.prototype.request;
    window.locks = [];
    WakeLock.prototype.request = async function (kind) {
        const lock = await request.call(this, kind);
        locks.push(lock);
        return lock;
    };
"""


def upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def verdict(page, text):
    page.locator("#verdict", has_text=text).wait_for()
    return page.inner_text("#verdict")


def until(page, condition):
    """Playwright must keep running meanwhile, or the page's events would pile up."""
    for _ in range(20 * PATIENCE):
        if value := condition():
            return value
        page.wait_for_timeout(50)
    pytest.fail(f"Waited in vain.\n{page.inner_text('main')}")


def trains_on(page, deployment):
    """Wait for a round that begins from now on, and that all three devices contribute to."""
    start = len(deployment.history) + 1
    until(page, lambda: any(entry["contributors"] == 3 for entry in deployment.history[start:]))


def tinted(channel, count, seed):
    """Noise in which one colour is stronger."""
    pixels = np.random.default_rng(seed).integers(0, 120, (count, 8, 8, 3), np.uint8)
    pixels[..., channel] += 120
    return pixels


def photos(channel, count):
    for index, pixels in enumerate(tinted(channel, count, channel)):
        Image.fromarray(pixels).resize((400, 300)).save(content := io.BytesIO(), "JPEG")
        yield upload(f"IMG_{index}.jpg", content.getvalue())


def test_a_phone_trains_on_a_file_beside_eight_native_devices(phone, deployment, relay, tmp_path):
    job = digits.demo(tmp_path)
    header, *rows = (tmp_path / "train.csv").read_text().splitlines()
    for index in range(9):
        (tmp_path / f"{index}.csv").write_text("\n".join([header, *rows[index::9]]))
    deployment.serve(job, "--set", "devices=9").wait_for("Listening")
    for index in range(1, 9):
        deployment.join(f"pi-{index}", tmp_path / f"{index}.csv")

    page = phone.scan()
    reach(page, "choosing")
    assert "only sums of 3 or more" in page.inner_text(".leaves") and page.is_hidden("#small-group")
    assert page.is_hidden("#kinds"), "64 columns are not taken for a photo"
    page.set_input_files("#file", upload(f"{MARKUP}.csv", b"a,b,digit\n1,2,3\n"))
    assert verdict(page, "the model takes 64 values").startswith(f"{MARKUP}.csv has 2 columns")
    assert page.is_disabled("#join") and page.locator("main img").count() == 0
    as_a_spreadsheet_saves_it = (tmp_path / "0.csv").read_text().replace(",", ";").replace("\n", "\r\n")
    page.set_input_files("#file", upload("Mine.CSV", as_a_spreadsheet_saves_it.encode("utf-8-sig")))
    verdict(page, "Ready: 160 rows in 10 classes.")
    assert not deployment.history
    page.tap("#join")

    reach(page, "ended")
    assert page.inner_text("#outcome-title") == "Finished"
    assert deployment.finish()["metrics"]["accuracy"] > 0.93
    assert [entry["contributors"] for entry in deployment.history] == [9] * 30
    until(page, lambda: page.inner_text("#last-round") == "30")
    assert int(page.inner_text("#centre").split()[0]) >= 1 and float(page.inner_text("#loss")) < 0.5
    for name in "model.tflite", "model.json":
        with page.expect_download() as download:
            page.tap(f"text=Download {name}")
        assert download.value.suggested_filename == name
        assert download.value.path().read_bytes() == (deployment.out / name).read_bytes()

    assert not phone.complaints
    assert {urlsplit(url.removeprefix("blob:")).netloc for url in phone.asked} == {relay.address}
    assert any(url.endswith(".wasm") for url in phone.asked), "the worker's requests are watched too"
    invite, sent = Invite.read(deployment.invite), b"\n".join([*relay.requests, *phone.frames])
    assert b"GET /link " in sent and page.inner_text("#name").encode() in sent
    secrets = invite.secret, invite.ticket, invite.fleet_secret, invite.admission_key
    spellings = [spell(secret) for secret in secrets for spell in (bytes, base64.b16encode, base64.b64encode)]
    first_row = np.array(rows[0].split(",")[:-1], np.float32).tobytes()
    for private in [*spellings, invite.code[50:70].encode(), rows[0].encode(), first_row]:
        assert private.lower() not in sent.lower()


def test_a_phone_with_photos_outlasts_reloads_and_lost_connections(phone, deployment, relay, tmp_path):
    job = tmp_path / "job.toml"
    job.write_text(f'model = "{exported("tiny_images")}"\ndevices = 3\nmin_group = 1\nrounds = 1000000')
    deployment.serve(job).wait_for("Listening")
    for index in 1, 2:
        x = np.concatenate([tinted(0, 20, index), tinted(2, 20, index)])
        np.savez(tmp_path / f"{index}.npz", x=x, y=["Red"] * 20 + [MARKUP] * 20)
        deployment.join(f"pi-{index}", tmp_path / f"{index}.npz", "--min-group", 1)
    phone.context.add_init_script(COUNT_WAKE_LOCKS)
    phone.context.grant_permissions(["screen-wake-lock"])

    page = phone.scan()
    reach(page, "choosing")
    name, (red, blue) = page.inner_text("#name"), page.locator("#classes li").all()
    red.locator("[type=file]").set_input_files([*photos(0, 6), upload("notes.jpg", b"not a photo")])
    verdict(page, "Give a name to each class")
    red.locator(".class-name").fill("red")
    blue.locator(".class-name").fill(MARKUP)
    blue.locator("[type=file]").set_input_files([upload("odd.heic", b"?"), *photos(2, 5)])
    assert verdict(page, "Ready: 11 photos in 2 classes.").startswith("Left out odd.heic")
    assert page.is_disabled("#join") and "own update" in page.inner_text("#small-group")
    page.check("#consent")
    page.tap("#join")
    trains_on(page, deployment)
    page.locator("#accuracy", has_text="100.0%").wait_for()
    assert page.evaluate("locks.map(lock => lock.released)") == [False]

    relay.cut()
    trains_on(page, deployment)
    deployment.server.kill()
    page.locator("#activity", has_text="No connection").wait_for()
    deployment.serve(job).wait_for("Resuming")
    trains_on(page, deployment)

    # Twice the socket dies without a word. The page's clock stands still, so only waking can bring it back.
    page.evaluate("() => { window.now = Date.now(); Date.now = () => now }")
    relay.freeze()
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    trains_on(page, deployment)
    # Then only silence can.
    sockets = relay.paths.count("/link")
    relay.freeze()
    until(page, lambda: relay.paths.count("/link") > sockets or not page.evaluate("now += 2000"))
    trains_on(page, deployment)

    requests = len(relay.paths)
    page.reload()
    reach(page, "training")
    trains_on(page, deployment)
    assert page.inner_text("#name") == name and page.inner_text("#note") == "Joined with 11 rows."
    assert len(list((deployment.server_home / "devices").iterdir())) == 3
    assert [path for path in relay.paths[requests:] if re.search(r"\.(wasm|zip)$", path)] == [
        "/phone/umbel.zip"
    ]

    second = phone.scan()
    page.locator("#outcome-title", has_text="Open in another tab").wait_for()
    reach(second, "training")
    trains_on(second, deployment)

    log = len(deployment.server.log)
    second.tap("#stop")
    reach(second, "ended")
    frames = len(phone.frames)
    until(second, lambda: f"Waiting for {name}" in deployment.server.log[log:])
    assert len(phone.frames) == frames and second.evaluate("locks.every(lock => lock.released)")
    second.tap("#again")
    reach(second, "choosing")
    verdict(second, "Ready: 11 photos")
    second.tap("#forget")
    second.locator("#forget").wait_for(state="hidden")
    assert second.evaluate("import('/phone/storage.js').then(each => each.readAll('page'))") == {}
    assert all("WebSocket" in complaint for complaint in phone.complaints), phone.complaints


def test_a_server_without_the_runtime_says_what_to_run(phone, deployment, tmp_path):
    deployment.serve(digits.demo(tmp_path), env={"XDG_CACHE_HOME": str(tmp_path)}).wait_for("Listening")
    page = phone.scan()
    reach(page, "ended")
    assert "`umbel phone`" in page.inner_text("#outcome-text") and "`umbel phone`" in deployment.server.log
