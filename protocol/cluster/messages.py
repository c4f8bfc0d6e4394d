"""The messages of cluster gossip.

         server                                       device
         Setup(model)                           ->    Joined
         Terms(columns, classes, mean rows)     ->    Done
    1    Plan(pods, last round's result)        ->    Masked(vector, tally), or Passed
    2    Reveal(who arrived, centre)            ->    Revealed(seeds, sealed to the centre)
    3    Unmask(masked sum, seeds), to centres  ->    Combined(sum, sealed to its targets)
    4    Mix(what others sent), to centres      ->    Mixed(result, sealed to its members)
         Final(weights), or later Trained       ->    Done

Hops 1 to 4 are one exchange. Its `vector` is gossiped between centres and never opened to the server.
Its `tally` is opened to the server as one fleet-wide total and to nobody else: in hop 3 each centre hands
over the tally's masks under a pad, and in hop 4 one centre, the collector, hands over the sum of the pads.

On the link a long vector travels in pieces, so that transfers overlap with each other and with waiting:

    1    Rest, right behind the plan            ->    Tail(the vector's end), which travels during hop 2
    3    UnmaskNext(a later part of the sum)    ->    CombinedNext
    4    Mix, once for each part                ->    Mixed
         Ahead(a part of the result)            ->    Done, for all but the last, which goes with the plan
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..keys import Card
from ..messages import message
from ..sealing import Parcel, Sealed
from .masks import Mask
from .ring import word

CENSUS, TRAIN, AVERAGE, EVALUATE = "census", "train", "average", "evaluate"
SCORE_WORDS = 4  # weight, weighted loss, weighted accuracy, and how many losses were too large to add

MAX_PARTS = 16

LISTENING, TOO_LARGE, NOT_FINITE, NO_RESULT = "listening", "too large", "not finite", "no result"
MISSED = "missed"
ADVICE = "Check the data's scale, or lower the learning rate."


@message("setup")
class Setup:
    model: bytes


@message("joined")
class Joined:
    min_group: int
    has_rows: bool
    columns: list[str] | None
    text_labels: bool
    round: int  # the last that it began; 0 until it has taken a result


@message("terms")
class Terms:
    columns: list[str] | None
    classes: list[str] | None
    mean_rows: float


@dataclass(frozen=True)
class Shape:
    """What an exchange carries."""

    task: str
    round: int
    fleet: int  # no total has more terms than this
    tally_words: int
    vector_words: int = 0
    wide: bool = False
    parameters: bool = True  # with shared gradients: whether the vector ends with the parameters
    parts: int = 1  # of the vector, in hops 3 and 4
    tail_words: int = 0  # of the vector, that `Masked` leaves to `Tail`

    def words_of(self, part: int) -> slice:
        return slice(self.vector_words * part // self.parts, self.vector_words * (part + 1) // self.parts)

    @property
    def tally_word(self) -> np.dtype[Any]:
        """Only the average is long enough for the narrow ring to pay."""
        return word(self.wide or self.task != AVERAGE)

    def is_tally(self, words: np.ndarray) -> bool:
        return (words.dtype, words.shape) == (self.tally_word, (self.tally_words,))


@dataclass(frozen=True)
class Result:
    serial: int
    parameters: bool
    parcels: list[Parcel]  # one for each part
    ahead: int = 0  # how many parts before these the device has already


@message("plan")
class Plan:
    serial: int  # rises with each exchange of an attempt
    shape: Shape
    pods: list[list[Card]]
    listeners: list[Card]  # members of the cluster who only take its result
    result: Result | None


@message("masked")
class Masked:
    vector: np.ndarray
    tally: np.ndarray


@message("passed")
class Passed:
    why: str


@message("rest")
class Rest:
    serial: int


@message("tail")
class Tail:
    vector: np.ndarray


@message("reveal")
class Reveal:
    serial: int
    arrived: list[int]  # which of the plan's pods
    centre: str


@dataclass(frozen=True)
class Seeds:
    own: Mask
    pairs: list[Mask]  # with those who were left out


@message("revealed")
class Revealed:
    seeds: Sealed


@message("unmask")
class Unmask:
    serial: int
    sums: list[np.ndarray]  # their first part: one, or with `combine = "set"` one for each of `seeds`
    seeds: dict[str, Sealed]
    collector: Card
    centres: list[Card]  # its targets or, if it draws them itself, the round's public order
    last_targets: list[str]


@message("combined")
class Combined:
    padded_masks: np.ndarray
    pad: Sealed
    parcel: Parcel | None


@message("unmask-next")
class UnmaskNext:
    serial: int
    part: int
    sums: list[np.ndarray]


@message("combined-next")
class CombinedNext:
    parcel: Parcel | None


@dataclass(frozen=True)
class Heard:
    count: int
    parcel: Parcel


@dataclass(frozen=True)
class Pad:
    centre: Card
    seed: Sealed


@message("mix")
class Mix:
    serial: int
    part: int
    heard: list[Heard]
    pads: list[Pad]  # for the collector, with the last part


@message("mixed")
class Mixed:
    result: Parcel | None
    pads: np.ndarray | None


@message("ahead")
class Ahead:
    serial: int
    parcel: Parcel


@message("final")
class Final:
    weights: np.ndarray


@message("trained")
class Trained:
    """In place of `Final`, for a device that was away at the end: model.tflite and model.json."""

    model: bytes
    description: bytes
