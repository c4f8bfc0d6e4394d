"""Identities for simulated devices. They follow from the job's seed, so every process agrees on them."""

from ...client.seat import Profile
from ...protocol.cluster.job import DEFAULT_MIN_GROUP
from ...protocol.streams import derive, extract


def simulated_profile(
    name: str, seed: int, min_group: int = DEFAULT_MIN_GROUP, consents: frozenset[str] = frozenset()
) -> Profile:
    root = derive(extract(b"simulation"), seed)
    lasting_key, fleet_secret, draws = derive(root, "key", name), derive(root, "fleet"), derive(root, "draws")
    return Profile(name, lasting_key, fleet_secret, min_group, consents, draws)
