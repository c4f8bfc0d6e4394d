"""Who is in which pod, and each round's clusters and centres."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any

from ...protocol.cluster import pods
from ...protocol.cluster.job import MIN_CLUSTERS, ClusterJob
from ...protocol.cluster.pods import Pod
from ...protocol.cluster.targets import Targets


@dataclass
class Cluster:
    pods: list[Pod] = field(default_factory=list)  # those that can contribute
    listeners: list[str] = field(default_factory=list)

    @property
    def members(self) -> list[str]:
        return [name for pod in self.pods for name in pod] + self.listeners


@dataclass
class Roster:
    """All of it is JSON, and goes into the checkpoint."""

    pods: list[Pod] = field(default_factory=list)
    needs: dict[str, int] = field(default_factory=dict)  # the smallest pod for each device that has rows
    dissolved: list[Pod] = field(default_factory=list)  # pods that lost a member, who may yet come back
    homes: dict[str, int] = field(default_factory=dict)  # each device's last cluster
    centres: list[str] = field(default_factory=list)  # those that are kept, if the job keeps them
    last_targets: Targets = field(default_factory=dict)

    def saved(self) -> dict[str, Any]:
        """Shallow copies are enough, since no pod or list of targets is changed in place."""
        return {name: value.copy() for name, value in vars(self).items()}

    def form_pods(self, needs: Mapping[str, int], rng: Random) -> None:
        self.needs = dict(needs)
        self.pods = pods.absorb(*pods.form(needs, rng), needs)

    def admit(self, needs: Mapping[str, int], rng: Random) -> list[Pod]:
        """Pod the newcomers among `needs` with each other. An existing pod never takes one in, since the
        difference of its sums before and after would be that one device."""
        self.needs |= needs
        podded = {name for pod in self.pods for name in pod}
        new, _ = pods.form({name: need for name, need in needs.items() if name not in podded}, rng)
        self.pods += new
        return new

    def reform(self, lost: set[str], rng: Random) -> bool:
        """Regroup the pods that have lost a member, unless that would leave too few.

        Those who cannot fill a pod join one together, never singly, so no difference is one who stays.
        """
        whole = [pod for pod in self.pods if lost.isdisjoint(pod)]
        broken = [pod for pod in self.pods if not lost.isdisjoint(pod)]
        rest = {name: self.needs[name] for pod in broken for name in pod if name not in lost}
        new, over = pods.form(rest, rng)
        if not broken or len(whole) + len(new) < MIN_CLUSTERS:
            return False
        self.pods, self.dissolved = whole + new, self.dissolved + broken
        host = min(new or whole, key=len)
        if (new or len(over) > 1) and self._large_enough(host + over):
            self.pods[self.pods.index(host)] = host + over
        return True

    def restore(self, current: Collection[str]) -> list[Pod]:
        """Put back each dissolved pod whose members are all here again. Its sum has been seen before."""
        restored = []
        for pod in [pod for pod in self.dissolved if all(name in current for name in pod)]:
            others = [rest for other in self.pods if (rest := [name for name in other if name not in pod])]
            if all(map(self._large_enough, others)):
                self.pods = [*others, pod]
                self.dissolved = [other for other in self.dissolved if set(other).isdisjoint(pod)]
                restored.append(pod)
        return restored

    def groups(self, present: Collection[str], current: Collection[str]) -> tuple[list[Pod], set[int]]:
        """What clusters are made of: the present part of each pod, and each other device alone.

        Also which of these can contribute: the whole pods whose models are all `current`.
        """
        groups, able, podded = [], set(), set()
        for pod in self.pods:
            podded.update(pod)
            if all(name in current for name in pod):
                able.add(len(groups))
            if here := [name for name in pod if name in present]:
                groups.append(here)
        return groups + [[name] for name in sorted(present) if name not in podded], able

    def clusters(
        self, job: ClusterJob, present: Collection[str], current: Collection[str], rng: Random
    ) -> list[Cluster]:
        groups, able = self.groups(present, current)
        count = job.cluster_count(sum(len(groups[index]) for index in able), len(able))
        count = min(len(groups), max(MIN_CLUSTERS, count))
        placed = self._kept_places(job, groups, count)
        count = max([count, *(place + 1 for place in placed.values())])
        clusters = [Cluster() for _ in range(count)]
        for index, place in enumerate(pods.deal(groups, able, count, placed, rng)):
            self.homes |= dict.fromkeys(groups[index], place)
            if index in able:
                clusters[place].pods.append(groups[index])
            else:
                clusters[place].listeners += groups[index]
        return [cluster for cluster in clusters if cluster.members]

    def centre_of(self, job: ClusterJob, cluster: Cluster, answered: list[str], rng: Random) -> str:
        """One who has just answered. A kept centre that has not gets a stand-in for the round."""
        kept = [name for name in cluster.members if name in self.centres]
        centre = next((name for name in kept if name in answered), None) or rng.choice(answered)
        if job.centres == "kept" and not kept:
            self.centres.append(centre)
        return centre

    def _large_enough(self, pod: Pod) -> bool:
        return all(self.needs[name] <= len(pod) for name in pod)

    def _kept_places(self, job: ClusterJob, groups: list[Pod], count: int) -> dict[int, int]:
        if job.clusters == "kept":
            placed = {
                index: self.homes[group[0]] for index, group in enumerate(groups) if group[0] in self.homes
            }
            return placed if len(set(placed.values())) >= MIN_CLUSTERS else {}
        kept = set(self.centres)
        with_centre = [index for index, group in enumerate(groups) if not kept.isdisjoint(group)]
        return {index: place for place, index in enumerate(with_centre[:count])}
