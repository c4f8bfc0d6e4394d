"""What the server holds of each cluster during one exchange."""

from dataclasses import dataclass, field

from ...protocol.cluster import ring
from ...protocol.cluster.messages import Heard, Pad
from ...protocol.keys import Card
from ...protocol.sealing import Parcel, Sealed
from .roster import Cluster


@dataclass(eq=False)
class Table:
    cluster: Cluster
    card: Card  # its centre's
    arrived: list[int]
    contributors: list[str]
    seeds: dict[str, Sealed] = field(default_factory=dict)
    sums: list[ring.Words] = field(default_factory=list)  # masked; one, or in a set one for each contributor
    tally: ring.Words | None = None  # its sum: masked, and after hop 3 under the `pad`
    pad: Pad | None = None
    heard: list[Heard] = field(default_factory=list)  # of the latest part
    result: list[Parcel] = field(default_factory=list)  # its parts so far

    @property
    def centre(self) -> str:
        return self.card.name
