"""The server's end of the link: Flower's `Grid` over a TLS WebSocket, on one port."""

from typing import TYPE_CHECKING

from ...protocol.lazy import exports

if TYPE_CHECKING:
    from .grid import LinkGrid as LinkGrid
    from .limits import Limits as Limits

__getattr__ = exports(__name__, {"LinkGrid": ".grid", "Limits": ".limits"})
