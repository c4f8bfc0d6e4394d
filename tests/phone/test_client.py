"""The phone's Python half against a real server, without a browser."""

import json
import ssl

import numpy as np
import pytest
from websockets.sync.client import connect

from support.deployment import PATIENCE
from support.models import exported
from umbel.client.phone import Calls
from umbel.protocol.invite import Invite


class Page:
    """Does what the page's scripts do."""

    def __init__(self, deployment, url=None, files=None):
        self.deployment, self.files, self.news = deployment, dict(files or {}), []
        self.calls = Calls(self.files)
        self.opened = self.call("open", url or Invite.read(deployment.invite).url)

    def call(self, method, *arguments):
        reply = self.calls.answer(method, arguments)
        self.files |= reply["changes"]
        self.news += reply["news"]
        return reply.get("error", reply.get("value"))

    def run(self):
        tls = ssl.create_default_context(cafile=self.deployment.server_home / "certificate.pem")
        with connect(f"wss://127.0.0.1:{self.deployment.port}/link", ssl=tls, proxy=None) as socket:
            self.call("connected")
            while True:
                reply = self.call("receive", socket.recv(PATIENCE))
                for message in reply["send"]:
                    socket.send(message)
                if reply["ended"]:
                    return reply["ended"]

    def look(self):
        self.run()
        return self.call("offer")


def serve(deployment, settings, **how):
    (job := deployment.folder / "job.toml").write_text(settings)
    deployment.serve(job, **how).wait_for("Listening")


def pixels(count):
    return bytes(count * 8 * 8 * 4)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://a:1/", "holds no invite"),
        ("https://a:1/#x", "not an invite"),
        ("https://a:1/#umbel1-AA", "cut short"),
    ],
)
def test_a_bad_address_is_explained(url, cause):
    assert cause in Calls({}).answer("open", [url])["error"]


def test_what_an_earlier_release_kept_opens_and_a_later_ones_does_not(deployment):
    def home(format):
        return {"home.json": json.dumps({"format": format, "name": "phone-1", "key": "00" * 32}).encode()}

    page = Page(deployment, files=home(1) | {"model.tflite": b"model"})
    assert page.opened is None and page.news == [{"earlierModel": {"model.tflite": b"model"}}]
    assert "Upgrade Umbel" in Page(deployment, files=home(2)).opened


def test_data_are_checked_before_joining_and_consent_covers_one_run(deployment):
    job = f'model = "{exported("tiny_images")}"\ndevices = 6\nclasses = ["cat", "dog"]'
    serve(deployment, job)
    stranger = Page(deployment, Invite.read(deployment.invite).another().url)
    assert "does not know this invite" in stranger.look()

    page = Page(deployment)
    offer = page.look()
    assert (offer["classes"], offer["group"]) == (["cat", "dog"], 2)
    assert offer["photo"] == {"height": 8, "width": 8, "channels": 3}
    assert "Did you mean 'cat'?" in page.call("choose_photos", [{"name": "cats", "pixels": pixels(2)}])
    assert "Save it as CSV" in page.call("choose_file", "rows.XLSX", b"PK")
    assert page.call("choose_file", "rows.npz", b"PK").startswith("rows.npz is damaged")
    assert "Choose this phone's data first" in page.call("join", 2)
    chosen = [{"name": "Cat", "pixels": pixels(2)}, {"name": "dog", "pixels": pixels(1)}]
    assert page.call("choose_photos", chosen) == {"rows": 3, "classes": 2}
    assert page.files.keys() == {"home.json"}

    deployment.server.kill()
    serve(deployment, job, out=deployment.folder / "another")
    page.call("join", offer["group"])
    assert "another job" in page.run()["reason"]


def test_a_vertical_job_is_refused_and_left_undisturbed(deployment):
    serve(deployment, 'model = "logistic"\nparties = ["a", "b"]\nlabel_party = "a"\nlabel = "y"\nid = "id"')
    assert "cluster jobs only" in Page(deployment).look()
    assert deployment.server.running and "cannot take part" not in deployment.server.log


def test_grey_photos_are_as_pillow_makes_them():
    from PIL import Image

    from umbel.client.phone.phone import _channels

    rgba = np.random.default_rng(0).integers(0, 256, (1, 40, 40, 4), np.uint8)
    expected = np.asarray(Image.fromarray(rgba[0, ..., :3]).convert("L"), int)
    assert np.abs(_channels(rgba, 1)[0] - expected).max() <= 1
