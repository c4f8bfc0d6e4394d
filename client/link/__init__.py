"""The device's end of the link."""

from typing import TYPE_CHECKING

from ...protocol.lazy import exports

if TYPE_CHECKING:
    from .app import run_client_app as run_client_app
    from .session import Session as Session

__getattr__ = exports(__name__, {"Session": ".session", "run_client_app": ".app"})
