"""What peers may cost the server. The limits on a message are in `protocol`."""

import os
from dataclasses import dataclass, field


def _half_the_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2


@dataclass(frozen=True)
class Limits:
    devices: int = 10_000  # connected at once
    strangers: int = 1024  # connections not yet admitted, and page loads; the stalest gives way to a new one
    stranger_bytes: int = 32 << 10  # that one of them may send
    stranger_seconds: float = 30  # to be admitted in, or to take more of a page
    idle: float = 45  # seconds without an answer to pings
    grace: float = 3  # seconds to reconnect in before a device's open requests fail
    requests: int = 4096  # unanswered by one device
    reply_bytes: int = field(default_factory=_half_the_memory)  # in unfinished and uncollected replies
