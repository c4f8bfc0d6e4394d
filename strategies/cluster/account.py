"""What the operator is told about an exchange. All of it is known to the server anyway."""

import math
from typing import Any

from ...protocol.cluster import mixing, ring
from ...protocol.cluster.job import MIN_CLUSTERS
from ...protocol.cluster.messages import ADVICE, NOT_FINITE, TOO_LARGE
from ...protocol.cluster.targets import most_targets
from .exchange import Exchange


def scores(exchange: Exchange, loss_name: str) -> dict[str, float]:
    """The fleet's mean loss, with its accuracy or RMSE."""
    if exchange.total is None:
        return {}
    weight, loss, accuracy, too_large = map(float, ring.decode(exchange.total))
    if weight <= 0:
        return {}
    return metrics(loss_name, None if too_large else loss / weight, accuracy / weight)


def metrics(loss_name: str, loss: float | None, accuracy: float | None) -> dict[str, float]:
    found = {"loss": loss}
    if loss_name != "mse":
        found["accuracy"] = accuracy
    elif loss is not None:
        found["rmse"] = math.sqrt(max(loss, 0))
    return {name: value for name, value in found.items() if value is not None and math.isfinite(value)}


def picture(exchange: Exchange) -> list[dict[str, Any]]:
    """The clusters that got as far as a result."""
    return [
        {
            "centre": table.centre,
            "members": table.cluster.members,
            "contributors": table.contributors,
            "targets": exchange.targets.get(table.centre, []),
        }
        for table in exchange.tables
    ]


def troubles(exchange: Exchange) -> list[str]:
    """Devices whose training went wrong."""
    return [
        f"{name} sat out, because its update was {why}. {ADVICE}"
        for name, why in sorted(exchange.passed.items())
        if why in (NOT_FINITE, TOO_LARGE)
    ]


def shortfalls(exchange: Exchange) -> list[str]:
    """Where the round did less than the job asks."""
    job, tables, notes = exchange.job, exchange.tables, []
    if not exchange.results:
        return ["No pod arrived whole, so the devices kept their own models."]
    wanted = job.targets or min(job.target_count, most_targets(len(exchange.clusters), job.targets_drawn_by))
    if len(tables) < MIN_CLUSTERS and not any(exchange.targets.values()):
        notes.append("Fewer than three centres were left, so they exchanged nothing.")
    elif any(len(targets) < wanted for targets in exchange.targets.values()):
        notes.append(f"Some centres had fewer than {wanted} target(s) that the rules allow.")
    for table in tables:
        counts = [count for count in (len(table.contributors), *(one.count for one in table.heard)) if count]
        if (
            counts
            and mixing.rule_for(sum(counts) if job.combine == "set" else len(counts), job.mix) != job.mix
        ):
            return [*notes, f"Some centres had fewer than three values, and took the mean for the {job.mix}."]
    return notes
