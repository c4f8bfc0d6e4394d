"""What a device does while it is its cluster's centre: hops 3 and 4."""

import os
from dataclasses import dataclass
from random import Random

import numpy as np

from ...protocol import codec
from ...protocol.cluster import masks, mixing, ring
from ...protocol.cluster.job import ClusterJob
from ...protocol.cluster.masks import Mask
from ...protocol.cluster.messages import TRAIN, Combined, Heard, Mix, Mixed, Plan, Seeds, Unmask
from ...protocol.cluster.targets import draw_by_centre
from ...protocol.errors import ProtocolError
from ...protocol.keys import Card
from ...protocol.sealing import seal, unseal, unwrap, wrap
from ...protocol.streams import as_bytes
from ..seat import Seat


@dataclass(frozen=True)
class Combination:
    """A cluster's combined value: one row that sums `count` devices, or a row for each."""

    rows: np.ndarray
    count: int


def combine(seat: Seat[ClusterJob], plan: Plan, request: Unmask) -> tuple[Combination, Combined]:
    """Unmask the cluster's value and seal it for the targets. The tally's masks go back under a pad."""
    shape, keyring = plan.shape, seat.keyring
    seeds = _open_seeds(seat, plan, request)
    groups = [[one] for one in seeds] if seat.job.combine == "set" else [seeds] if seeds else []
    expected = [(ring.word(shape.wide), (shape.vector_words,))] * len(groups)
    if [(masked.dtype, masked.shape) for masked in request.sums] != expected:
        raise ProtocolError("A cluster's sum does not match its plan.")
    rows = np.array(request.sums, ring.word(shape.wide)).reshape(len(groups), shape.vector_words)
    tally, pad = np.zeros(shape.tally_words, np.uint64), os.urandom(32)
    for row, group in zip(rows, groups, strict=True):
        own, pairs = [-one.own for one in group], [-mask for one in group for mask in one.pairs]
        masks.apply(own, tally, row)
        masks.apply(pairs, *([tally] if seat.job.combine == "set" else [tally, row]))
    masks.apply([Mask(pad)], tally)

    parcel = None
    if shape.task == TRAIN and seeds:
        parcel = wrap(keyring, _targets(seat, plan, request), as_bytes(rows), "sum", plan.serial, len(seeds))
    sealed_pad = seal(keyring, request.collector, pad, "pad", plan.serial)
    return Combination(rows, len(seeds)), Combined(tally, sealed_pad, parcel)


def mix(seat: Seat[ClusterJob], plan: Plan, own: Combination, request: Mix) -> Mixed:
    """Mix, and seal the result for the members. The collector also adds up the pads."""
    keyring, job, result, pads = seat.keyring, seat.job, None, None
    if plan.shape.task == TRAIN:
        values = [own, *(_open_heard(seat, plan, heard) for heard in request.heard)]
        if sums := [(row, value.count // len(value.rows)) for value in values for row in value.rows]:
            members = [*plan.listeners, *(card for pod in plan.pods for card in pod)]
            result = wrap(
                keyring, members, as_bytes(mixing.mix(sums, job.mix, job.trim)), "result", plan.serial
            )
    if request.pads:
        pads = np.zeros(plan.shape.tally_words, np.uint64)
        for pad in request.pads:
            masks.apply([Mask(unseal(keyring, pad.centre, pad.seed, "pad", plan.serial))], pads)
    return Mixed(result, pads)


def _open_seeds(seat: Seat[ClusterJob], plan: Plan, request: Unmask) -> list[Seeds]:
    cards = {card.name: card for pod in plan.pods for card in pod}
    if not request.seeds.keys() <= cards.keys():
        raise ProtocolError("Seeds arrived from outside the cluster.")
    return [
        codec.unpack(Seeds, unseal(seat.keyring, cards[name], sealed, "seeds", plan.serial))
        for name, sealed in request.seeds.items()
    ]


def _targets(seat: Seat[ClusterJob], plan: Plan, request: Unmask) -> list[Card]:
    if seat.job.targets_drawn_by == "server":
        return request.centres
    cards, name = {card.name: card for card in request.centres}, seat.profile.name
    if name not in cards:
        raise ProtocolError("The round's order of centres leaves this one out.")
    rng = Random(seat.profile.secret("targets", plan.shape.round))
    drawn = draw_by_centre(name, list(cards), seat.job.target_count, request.last_targets, rng)
    return [cards[target] for target in drawn]


def _open_heard(seat: Seat[ClusterJob], plan: Plan, heard: Heard) -> Combination:
    body, word = (
        unwrap(seat.keyring, heard.parcel, "sum", plan.serial, heard.count),
        ring.word(plan.shape.wide),
    )
    rows = heard.count if seat.job.combine == "set" else 1
    if heard.count < 1 or len(body) != rows * plan.shape.vector_words * word.itemsize:
        raise ProtocolError(f"The sum from {heard.parcel.sender.name!r} has the wrong size.")
    return Combination(np.frombuffer(body, word).reshape(rows, -1), heard.count)
