"""HTTPS on the link's port, under the generated certificate as a client that trusts it sees it."""

import http.client
import os
import ssl
import time

import pytest

from support.link import note

LARGE = os.urandom(15 << 20)


def pages(path, headers):
    if path == "/broken":
        raise KeyError(path)
    if path == "/large":
        return 200, {"Content-Type": "application/wasm"}, LARGE
    return (200, {}, f"{path} {headers.get('x-token')}".encode()) if path.startswith("/hello") else None


def request(federation, path, method="GET"):
    context = ssl.create_default_context(cafile=federation.home.certificate)
    connection = http.client.HTTPSConnection(
        "127.0.0.1", federation.address.port, timeout=60, context=context
    )
    connection.request(method, path, headers={"X-Token": "t"})
    return federation.enter_context(connection.getresponse())


def test_a_route_gets_the_path_and_headers(federation):
    federation.serve({"routes": [lambda *_: None, pages]})
    assert request(federation, "/hello?a=1").read() == b"/hello?a=1 t"


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("GET", "/nothing", 404), ("GET", "/broken", 500), ("DELETE", "/hello", 405), ("GET", "/link", 426)],
)
def test_other_requests_get_an_answer_and_leave_the_link_working(federation, method, path, status):
    grid = federation.serve({"routes": [pages]})
    assert request(federation, path, method).status == status
    assert len(grid.send_and_receive([note(federation.join("pi"), x=1)])) == 1


def test_a_slow_download_is_whole_and_holds_up_no_device(federation):
    grid = federation.serve({"routes": [pages]}, stranger_seconds=2)
    node, response, body = federation.join("pi"), request(federation, "/large"), b""
    while piece := response.read(1 << 20):
        body += piece
        assert len(grid.send_and_receive([note(node, x=1)])) == 1
        time.sleep(0.25)
    assert body == LARGE
