from dataclasses import dataclass, field

import pytest

from support.deployment import Deployment
from support.phone import Relay, new_phone, phone_browser
from umbel.protocol.invite import Invite


@pytest.fixture
def browser():
    with phone_browser() as browser:
        yield browser


@pytest.fixture
def deployment(tmp_path):
    with Deployment(tmp_path / "deployment") as deployment:
        yield deployment
        assert "Traceback" not in deployment.logs(), deployment.logs()


@pytest.fixture
def relay(deployment):
    with Relay(deployment) as relay:
        yield relay


@dataclass
class Watched:
    """A phone's browser, and all that its pages have asked for, sent and complained of."""

    context: object
    url: str
    asked: list = field(default_factory=list)
    frames: list = field(default_factory=list)
    complaints: list = field(default_factory=list)

    def scan(self, url=None):
        page = self.context.new_page()
        page.on("request", lambda request: self.asked.append(request.url))
        page.on("websocket", self._opened)
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("console", lambda line: line.type == "error" and self.complaints.append(line.text))
        page.goto(url or self.url)
        return page

    def _opened(self, socket):
        self.asked.append(socket.url)
        socket.on("framesent", lambda frame: self.frames.append(frame))


@pytest.fixture
def phone(browser, deployment, relay):
    url = Invite.read(deployment.invite).url.replace(f"127.0.0.1:{deployment.port}", relay.address)
    with new_phone(browser) as context:
        yield Watched(context, url)
