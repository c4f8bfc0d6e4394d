"""The Raspberry Pi bundle.

`targets`, `wheels` and `archive` build it on any machine. `launcher`, `installer` and `unit` go inside it.
"""

from typing import TYPE_CHECKING

from ...protocol.lazy import exports

if TYPE_CHECKING:
    from .archive import build as build

__getattr__ = exports(__name__, {"build": ".archive"})
