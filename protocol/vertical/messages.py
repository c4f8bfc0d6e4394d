"""The messages of a vertical job, after the greeting. What parties tell each other travels as `Post`.

server                  party
Introduce         ->    Post       its part of the seed and of the id key
Match             ->    Tags       (not when opening)
Prepare           ->    Facts      the size of its block, or the model that it holds
Start             ->    Done

train, each epoch: Rebase if resuming or decaying; Turns that train; Turns, Score and Tally that
                   validate; Save. Then Finish.
predict:           Rebase, Turns, Reveal, Deliver.
open:              Disclose, Publish, Deliver.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..keys import Card
from ..messages import message
from ..sealing import Sealed
from .plan import Plan
from .ring import Ring
from .sweep import Sweep

Letters = dict[str, Sealed]  # by addressee on the way up, by sender on the way down


@message("vertical.introduce")
class Introduce:
    cards: list[Card]
    server_key: bytes
    saved_epoch: int  # to resume from; 0 to begin


@message("vertical.post")
class Post:
    letters: Letters


@message("vertical.match")
class Match:
    letters: Letters


@message("vertical.tags")
class Tags:
    tags: Ring


@message("vertical.prepare")
class Prepare:
    matched: NDArray[np.uint8] | None  # a bit for each tag


@message("vertical.facts")
class Facts:
    width: int = 0
    output: str = ""  # this and the next two from the label party
    outputs: int = 0
    label_unit: float = 1.0
    letters: Letters = field(default_factory=dict)  # how many distinct rows its columns allow
    model_id: str = ""
    plan: Plan | None = None  # when predicting or opening
    ignored: list[str] = field(default_factory=list)  # which of the job's `ignore` it has


@message("vertical.start")
class Start:
    plan: Plan
    letters: Letters


@message("vertical.rebase")
class Rebase:
    """Partners take a fresh `l` that the server knows, after multiplying the weights by `kept`."""

    number: int
    kept: float


@message("vertical.rebased")
class Rebased:
    letters: Letters


@dataclass(frozen=True)
class Deal:
    """The server's part of one window, for an owner."""

    forward: Ring  # U l + p3
    backward: Ring | None  # U'v + p2


@message("vertical.turn")
class Turn:
    """Any of these parts, which a party carries out in this order. Numbers are indices of windows."""

    serial: int = 0  # counts a party's turns, so that a late or repeated one is never used
    begin: Sweep | None = None
    mask: int | None = None  # send the partner `E`
    assist: int | None = None  # take `E`, and send the owners their corrections
    columns: Letters | None = None
    correct: int | None = None  # take the partner's corrections
    corrections: Sealed | None = None
    opening: Sealed | None = None  # from the other of the pair: masked weights, and changes of mask
    result: Ring | None = None  # of the last gate, under a mask
    products: Ring | None = None  # the label party's shares of the Beaver products
    deal: Deal | None = None  # with a window's first step
    forward: bool = False  # begin the next step


@message("vertical.move")
class Move:
    serial: int
    columns: Sealed | None = None
    corrections: Letters | None = None
    opening: Sealed | None = None
    share: Ring | None = None  # for the next gate


@message("vertical.score")
class Score:
    part: int


@message("vertical.scores")
class Scores:
    share: Ring
    label_terms: Ring | None = None  # shuffled and masked
    correction: Ring | None = None


@message("vertical.tally")
class Tally:
    part: int
    score_terms: Ring  # masked


@message("vertical.sums")
class Sums:
    sums: Ring


@message("vertical.save")
class Save:
    epoch: int
    best: bool  # the model to finish with, so far


@message("vertical.finish")
class Finish:
    metrics: dict[str, float]


@message("vertical.reveal")
class Reveal:
    part: int


@message("vertical.disclose")
class Disclose:
    """Partners give their shares to the owners."""


@message("vertical.publish")
class Publish:
    """Owners give everyone their weights, in the units of their columns."""

    letters: Letters


@message("vertical.deliver")
class Deliver:
    letters: Letters
    part: int = 0
