"""The settings of a cluster job, and the sizes that follow from them."""

from dataclasses import dataclass
from typing import Literal

from ..errors import InputError, SharedInputError
from ..settings import setting
from .targets import clusters_needed, most_targets

MIN_CLUSTERS = 3
MAX_DEVICES = 10_000
MAX_PARAMETERS = 12_000_000
DEFAULT_MIN_GROUP = 3
_DEFAULT_CLUSTER_SIZE = 6
_DEFAULT_TARGETS = 3
_LEARNING_RATES = {"sgd": 0.1, "momentum": 0.02, "adam": 0.002}


@dataclass(frozen=True, kw_only=True)
class ClusterJob:
    strategy: Literal["cluster"] = setting("Which strategy runs.", "cluster")
    model: str = setting("A `.keras` file, or a file from `umbel export`.")
    label: str = setting("The CSV column to predict.", "label")
    features: list[str] | None = setting(
        "The CSV columns in the model's order. Default: all but the label, as most devices order them.", None
    )
    classes: list[str] | None = setting(
        "Class names in the model's order. Default: those that the devices hold, sorted.", None
    )
    devices: int = setting("How many devices the run starts with.", 12, least=3, most=MAX_DEVICES)
    rounds: int | None = setting(
        "Default: 30, or 600 when gradients are shared.", None, least=1, most=10_000_000
    )
    share: Literal["parameters", "gradient"] = setting("What a device contributes.", "parameters")
    local_steps: int = setting("Steps a round, when parameters are shared.", 20, least=1, most=10_000_000)
    batch_size: int = setting("Rows a step.", 32, least=1, most=65_536)
    optimizer: Literal["sgd", "momentum", "adam"] = setting(
        "With shared parameters it starts afresh each round.", "sgd"
    )
    learning_rate: float | None = setting(
        "Default: 0.1 for `sgd`, 0.02 for `momentum`, 0.002 for `adam`.", None, above=0
    )
    momentum: float = setting("For the `momentum` optimizer.", 0.9, least=0, below=1)
    mix_parameters_every: int = setting(
        "With shared gradients, models drift apart unless they are mixed too. 0 for never.", 10, least=0
    )
    combine: Literal["sum", "set"] = setting(
        "What a centre learns of its members: their sum, or each one's value.", "sum"
    )
    mix: Literal["mean", "median", "trimmed_mean"] = setting(
        "How a centre mixes its own value with those it received.", "mean"
    )
    trim: float = setting("The share that `trimmed_mean` cuts at each end.", 0.2, above=0, below=0.5)
    clusters: Literal["redrawn", "kept"] = setting("Whether clusters change each round.", "redrawn")
    centres: Literal["redrawn", "kept"] = setting("Whether centres change each round.", "redrawn")
    cluster_size: int | None = setting(
        "Devices a cluster, roughly. Default: 6, or fewer if `targets` or `mix` need more clusters.",
        None,
        least=1,
        most=1000,
    )
    targets: int | None = setting(
        "How many other centres each centre sends to. Default: 3, or as many as the fleet allows.",
        None,
        least=1,
        most=100,
    )
    targets_drawn_by: Literal["server", "centres"] = setting("Who draws the targets.", "server")
    min_group: int | None = setting(
        "The smallest pod. Simulated devices insist on it; a real one on its own `--min-group`. Default: 3.",
        None,
        least=1,
        most=1000,
    )
    round_timeout: float = setting("Seconds to wait for a device's answer.", 60.0, above=0, most=86_400)
    seed: int = setting("Makes a simulation repeatable. No secret depends on it.", 0, least=0, below=2**63)

    def __post_init__(self) -> None:
        for name, values in ("classes", self.classes), ("features", self.features):
            if values is not None and (not values or len({v.casefold() for v in values}) < len(values)):
                raise InputError(f"{name} must list at least one name, and each only once.")
        if self.min_group is not None:
            self.check_min_group(self.min_group)
        self.check_exchange(self.pod_size)

    @property
    def round_count(self) -> int:
        return self.rounds or (30 if self.share == "parameters" else 600)

    @property
    def rate(self) -> float:
        return self.learning_rate or _LEARNING_RATES[self.optimizer]

    @property
    def largest_pod(self) -> int:
        return 1 if self.combine == "set" else self.devices // MIN_CLUSTERS

    @property
    def pod_size(self) -> int:
        """The size of a pod whose devices ask for no more."""
        return self.min_group or min(DEFAULT_MIN_GROUP, self.largest_pod)

    @property
    def target_count(self) -> int:
        return self.targets or _DEFAULT_TARGETS

    @property
    def _fewest_targets(self) -> int:
        """Median and trimmed mean need three inputs: with sums, the centre's own and two more."""
        return self.targets or (2 if self.mix != "mean" and self.combine == "sum" else 1)

    def mixes_parameters(self, round: int) -> bool:
        every = self.mix_parameters_every
        return self.share == "parameters" or (every > 0 and round % every == 0)

    def vector_words(self, weights: int, trainable: int, parameters: bool) -> int:
        return weights + (trainable if self.share == "gradient" and parameters else 0)

    def cluster_count(self, devices: int, pods: int) -> int:
        wanted = devices // (self.cluster_size or _DEFAULT_CLUSTER_SIZE)
        if self.cluster_size is None:
            wanted = max(wanted, clusters_needed(self._fewest_targets, self.targets_drawn_by))
        return min(pods, max(MIN_CLUSTERS, wanted))

    def check_min_group(self, min_group: int) -> None:
        """Refuse a job that cannot hide a device in a pod of `min_group`."""
        if min_group <= self.largest_pod:
            return
        if self.combine == "set":
            cause = 'combine = "set" shows each device\'s update to centres'
        else:
            cause = f"{self.devices} devices cannot fill 3 pods of {min_group}, which takes {3 * min_group}"
        seen = "this device's own update" if self.largest_pod == 1 else f"sums of {self.largest_pod} devices"
        raise SharedInputError(
            f"{cause}. To go on, set min_group = {self.largest_pod} (on a device: --min-group "
            f"{self.largest_pod}). Peers could then see {seen}, which says much about the data behind it."
        )

    def check_exchange(self, pod_size: int) -> None:
        """Refuse targets or a mixing rule that the fleet has too few clusters for."""
        clusters = self.cluster_count(self.devices, self.devices // pod_size)
        allowed = most_targets(clusters, self.targets_drawn_by)
        if self._fewest_targets > allowed:
            wish = f"targets = {self.targets}" if self.targets else f'mix = "{self.mix}"'
            nearest = f"targets = {allowed}" if self.targets else 'mix = "mean"'
            raise InputError(
                f"{wish} needs {clusters_needed(self._fewest_targets, self.targets_drawn_by)} clusters, and "
                f"{self.devices} devices in pods of {pod_size} make {clusters}. "
                f"Use {nearest}, more devices or smaller clusters."
            )
        if self.mix != "mean" and self.combine == "sum" and self.targets == 1:
            raise InputError(f'mix = "{self.mix}" needs three sums to choose from. Use targets = 2 or more.')
