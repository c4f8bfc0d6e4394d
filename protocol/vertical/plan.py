"""The sizes, scales and defaults that follow from a job once the rows are matched.

Features have scale 2^feature_bits and errors 2^error_bits. A weight's scale is their product times
batch / rate, so subtracting `features' @ errors` as it stands is a step of SGD and nothing is truncated.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..errors import SharedInputError
from .functions import FUNCTIONS, LARGEST_VALUE, Function
from .job import VerticalJob
from .ring import LIMIT_BITS

MIN_ROWS = 20
MAX_CLASSES = 1000
MAX_STEP_CELLS = 1 << 23  # of one array in one step: 64 MiB
LARGEST_ERROR = 2.0**7  # inside a network
_TRAINING_SAMPLE = 2048
# (feature_bits, error_bits), finest first
_PRECISIONS = [(12, 16), (12, 14), (12, 13), (11, 13), (10, 13), (10, 12), (9, 12), (8, 12), (8, 11), (7, 10)]


@dataclass(frozen=True)
class Gate:
    """One of a step's visits to the server: forward through each layer, then back through the hidden ones."""

    layer: int
    width: int
    function: Function
    backward: bool
    is_output: bool


@dataclass(frozen=True)
class Plan:
    label_party: str
    helper: str
    widths: dict[str, int]  # the columns of each party that has any; the helper's last is the bias
    layers: list[int]  # the width of each layer, the output last
    activation: str
    output: str
    training_rows: int
    held_rows: int
    batch: int
    epochs: int
    rate: float
    falling: bool
    feature_bits: int
    error_bits: int

    @property
    def steps(self) -> int:
        """Of an epoch. The rows left over after the last full batch differ with each shuffle."""
        return self.training_rows // self.batch

    @property
    def scored_rows(self) -> int:
        return scored_rows(self.training_rows, self.held_rows)

    @property
    def feature_scale(self) -> float:
        return 2.0**self.feature_bits

    @property
    def weight_scale(self) -> float:
        return 2.0 ** (self.feature_bits + self.error_bits) * self.batch / self.rate

    @property
    def pair(self) -> tuple[str, str]:
        """The two parties that share a network's later layers."""
        return self.label_party, self.helper

    def partner(self, owner: str) -> str:
        """Who holds the other share of the weights of `owner`'s columns."""
        return self.helper if owner == self.label_party else self.label_party

    def scorers(self, parties: list[str]) -> list[str]:
        """Who ends a forward pass with a share of the scores."""
        return list(self.pair) if len(self.layers) > 1 else parties

    def partnered_by(self, name: str) -> list[str]:
        return [owner for owner in self.widths if self.partner(owner) == name]

    def block_shape(self, owner: str) -> tuple[int, int]:
        return self.widths[owner], self.layers[0]

    def layer_shape(self, layer: int) -> tuple[int, int]:
        """Of a later layer's weights. The last row is the bias."""
        return self.layers[layer - 1] + 1, self.layers[layer]

    @cached_property
    def gates(self) -> list[Gate]:
        hidden, last = FUNCTIONS[self.activation], len(self.layers) - 1
        return [
            *(Gate(layer, self.layers[layer], hidden, False, False) for layer in range(last)),
            Gate(last, self.layers[last], FUNCTIONS[self.output], False, True),
            *(Gate(layer, self.layers[layer], hidden, True, False) for layer in reversed(range(last))),
        ]

    def error_scales(self, epoch: int) -> NDArray[np.int64]:
        """For each step, the scale of its errors. Lowering it lowers the rate. Even, so that 1/2 is exact."""
        half, total = 1 << (self.error_bits - 1), self.steps * self.epochs
        if not self.falling:
            return np.full(self.steps, 2 * half, np.int64)
        remaining = total - (epoch - 1) * self.steps - np.arange(self.steps, dtype=np.int64)
        return 2 * np.maximum(half * remaining // total, half // 32)

    def kept_by_decay(self, l2: float, epoch: int) -> float:
        """What an epoch's weight decay leaves of a weight."""
        return math.exp(-l2 * self.rate * int(self.error_scales(epoch).sum()) / 2**self.error_bits)


def held_rows(job: VerticalJob, rows: int) -> int:
    """How many of the matched rows are kept for validation. Refuses too few to train on."""
    held = max(1, round(rows * job.validation)) if job.validation else 0
    if rows - held < MIN_ROWS:
        raise SharedInputError(
            f"The parties have {rows} ids in common, which leaves {rows - held} rows to train on. "
            f"At least {MIN_ROWS} are needed."
        )
    return held


def scored_rows(training: int, held: int) -> int:
    return held or min(training, _TRAINING_SAMPLE)


def make_plan(job: VerticalJob, rows: int, widths: dict[str, int], output: str, outputs: int) -> Plan:
    held = held_rows(job, rows)
    widths = {name: widths[name] for name in job.parties if widths[name]}
    layers, training = [*job.hidden_widths, outputs], rows - held
    widest = max(*widths.values(), *layers)
    batch = min(job.batch_size or _default_batch(training, widest, len(layers) > 1), training)
    _check_size(batch, widest, [max(widths.values()), *layers])
    rate = job.learning_rate or _default_rate(output, widths, batch, len(layers) > 1)
    return Plan(
        job.label_party,
        job.helper,
        widths,
        layers,
        job.activation,
        output,
        training,
        held,
        batch,
        job.epochs or _default_epochs(training // batch, output, len(layers) > 1),
        rate,
        (job.schedule or ("constant" if job.learning_rate else "falling")) == "falling",
        *_precision(batch, rate, len(layers) > 1),
    )


def _default_batch(rows: int, widest: int, network: bool) -> int:
    wanted = max(32, min(rows // 16, 256 if network else 1024, MAX_STEP_CELLS // 8 // widest))
    return rows // math.ceil(rows / wanted) if rows > 2 * wanted else rows  # leaves few rows over


def _default_epochs(steps: int, output: str, network: bool) -> int:
    """Regression has the lower rates, so it needs more steps."""
    fewest, total = (4, 1200) if network else (2, 1000 if output in ("linear", "poisson") else 400)
    return max(fewest, min(100, math.ceil(total / steps)))


def _default_rate(output: str, widths: dict[str, int], batch: int, network: bool) -> float:
    """Whitened blocks have curvature of at most 1 each, and a batch adds about columns / rows to that."""
    curvature = len(widths) + sum(widths.values()) / batch
    if network:
        return {"logistic": 0.5, "softmax": 0.5, "linear": 0.1, "poisson": 0.05}[output] / curvature
    return {"logistic": 2.0, "softmax": 2.0, "linear": 0.5, "poisson": 0.15}[output] / curvature


def _check_size(batch: int, widest: int, sizes: list[int]) -> None:
    if batch * widest > MAX_STEP_CELLS:
        raise SharedInputError(
            f"A batch of {batch:,} rows by {widest:,} columns is too large for one message. "
            f"Use batch_size = {MAX_STEP_CELLS // widest} or less."
        )
    if (weights := sum(map(math.prod, pairwise(sizes)))) > MAX_STEP_CELLS // 2:
        raise SharedInputError(
            f"The model has {weights:,} weights, and at most {MAX_STEP_CELLS // 2:,} fit in a message. "
            "Use narrower layers or fewer columns."
        )


def _precision(batch: int, rate: float, network: bool) -> tuple[int, int]:
    """The finest scales that keep honest values below the limit."""
    room = LIMIT_BITS - math.log2(batch / rate)
    if batch / rate < 2.0**-8:
        raise SharedInputError(f"With learning_rate = {rate:g}, training would have diverged in one step.")
    for features, errors in _PRECISIONS:
        forward = 2 * features + errors + math.log2(LARGEST_VALUE)
        backward = features + 2 * errors + math.log2(LARGEST_ERROR) if network else 0
        if max(forward, backward) <= room:
            return features, errors
    lowest = rate * 2.0 ** (max(forward, backward) - room)  # pyright: ignore[reportPossiblyUnboundVariable]
    raise SharedInputError(
        f"learning_rate = {rate:g} is too small for batches of {batch:,}: its steps do not fit in 64 bits. "
        f"Use {lowest * 1.05:.2g} or more, or a smaller batch_size."
    )
