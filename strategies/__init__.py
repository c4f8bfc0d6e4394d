"""The server's half of both protocols, as Flower strategies."""

from typing import TYPE_CHECKING

from ..protocol.lazy import exports

if TYPE_CHECKING:
    from .cluster.strategy import ClusterGossip as ClusterGossip
    from .journal import Journal as Journal
    from .vertical.strategy import ThirdPartyActivation as ThirdPartyActivation

__getattr__ = exports(
    __name__,
    {
        "ClusterGossip": ".cluster.strategy",
        "Journal": ".journal",
        "ThirdPartyActivation": ".vertical.strategy",
    },
)
