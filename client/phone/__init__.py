"""A phone's device, as the page's worker runs it under Pyodide. The page is in edge/phone."""

from .calls import Calls
from .phone import Phone

__all__ = ["Calls", "Phone"]
