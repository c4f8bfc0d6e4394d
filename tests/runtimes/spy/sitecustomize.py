"""In every Python process: note in SPY_LOG, and do not make, any web request or contact beyond loopback."""

import os
import socket
import sys

import requests

_OWN = {None, "", "localhost", "127.0.0.1", "::1", socket.gethostname()}


def note(line):
    with open(os.environ["SPY_LOG"], "a") as log:
        print(line, file=log)


def no_request(_, method, url, **__):
    note(f"outside {url}")
    raise requests.ConnectionError


def no_contact(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in _OWN:
        note(f"outside {host}")
        raise OSError


requests.Session.request = no_request
sys.addaudithook(no_contact)
note(f"process {' '.join(sys.orig_argv[:3])!r}")
