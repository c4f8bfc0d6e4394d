"""The page with which a phone joins a cluster job. It runs Umbel's own client under Pyodide.

pins.py         the libraries that make up the page's runtime
packages.py     fetches and checks them
cache.py        keeps them as they are served
precompile.js   turns their Python into bytecode
pages.py        serves the page, the client's code and the runtime
seams/          what stands in for `cryptography` and the LiteRT interpreter in a browser
web/            the page and its worker
"""

from .cache import fetch, runtime_folder
from .pages import NO_RUNTIME, PhonePages

__all__ = ["NO_RUNTIME", "PhonePages", "fetch", "runtime_folder"]
