"""The Flower `ServerApp`, the link, simulation, the run folder and the operator's page."""

import os
from typing import TYPE_CHECKING

from ..protocol.lazy import exports

# Umbel contacts no address but the one it is given. Flower reads these when it is imported.
os.environ.setdefault("FLWR_TELEMETRY_ENABLED", "0")
os.environ.setdefault("FLWR_DISABLE_UPDATE_CHECK", "1")

if TYPE_CHECKING:
    from .simulation.audit.run import audit as audit
    from .simulation.simulate import simulate as simulate

__getattr__ = exports(__name__, {"audit": ".simulation.audit.run", "simulate": ".simulation.simulate"})
