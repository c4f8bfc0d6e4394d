"""HTTPS pages on the link's port."""

import logging
from collections.abc import Callable, Iterable, Mapping
from http import HTTPStatus

from websockets.datastructures import Headers
from websockets.http11 import Request, Response

Page = tuple[int, Mapping[str, str], bytes]  # status, headers, body
# Given the path with its query, and the request's headers in lower case. None passes to the next route.
# No message moves while a route runs, so it should be quick.
Route = Callable[[str, Mapping[str, str]], Page | None]

_TEXT = {"Content-Type": "text/plain; charset=utf-8"}
_ALWAYS = {"Connection": "close", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"}


def respond(routes: Iterable[Route], request: Request) -> tuple[Response, bytes]:
    """The head of the response, and apart from it the body, which is sent without being copied."""
    status, headers, body = _page(routes, request)
    headers = Headers({**_ALWAYS, **headers, "Content-Length": str(len(body))})
    return Response(status, HTTPStatus(status).phrase, headers), body


def _page(routes: Iterable[Route], request: Request) -> Page:
    if request.method != "GET":
        return 405, {**_TEXT, "Allow": "GET"}, b"Only GET is served.\n"
    headers = {name.lower(): value for name, value in request.headers.raw_items()}
    try:
        for route in routes:
            if page := route(request.path, headers):
                return page
    except Exception:  # a broken page must not end the training
        logging.getLogger("umbel").exception("A page failed.")
        return 500, _TEXT, b"The page failed. See the server's log.\n"
    return 404, _TEXT, b"This is an Umbel server. There is no such page.\n"
