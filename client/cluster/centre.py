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
from ...protocol.sealing import Parcel, seal, unseal, unwrap, wrap
from ...protocol.streams import as_bytes
from ..seat import Seat


@dataclass
class Combination:
    """A cluster's combined value, in parts: one row that sums `count` devices, or a row for each."""

    parts: list[np.ndarray]  # those that are still to come hold what will take their masks off
    count: int
    targets: list[Card] | None  # None if there is nothing to tell
    unmasked: int = 0
    mixed: int = 0


def combine(seat: Seat[ClusterJob], plan: Plan, request: Unmask) -> tuple[Combination, Combined]:
    """Unmask the cluster's value and seal it for the targets. The tally's masks go back under a pad."""
    shape, seeds = plan.shape, _open_seeds(seat, plan, request)
    groups = [[one] for one in seeds] if seat.job.combine == "set" else [seeds] if seeds else []
    rows = np.zeros((len(groups), shape.vector_words), ring.word(shape.wide))
    tally, pad = np.zeros(shape.tally_words, shape.tally_word), os.urandom(32)
    for row, group in zip(rows, groups, strict=True):
        own, pairs = [-one.own for one in group], [-mask for one in group for mask in one.pairs]
        masks.apply(own, tally, row)
        masks.apply(pairs, *([tally] if seat.job.combine == "set" else [tally, row]))
    masks.apply([Mask(pad)], tally)

    targets = _targets(seat, plan, request) if shape.task == TRAIN and seeds else None
    own = Combination([rows[:, shape.words_of(part)] for part in range(shape.parts)], len(seeds), targets)
    sealed_pad = seal(seat.keyring, request.collector, pad, "pad", plan.serial)
    return own, Combined(tally, sealed_pad, unmask(seat, plan, own, 0, request.sums))


def unmask(
    seat: Seat[ClusterJob], plan: Plan, own: Combination, part: int, sums: list[np.ndarray]
) -> Parcel | None:
    """Each part once and in order, since two sums under the same masks would show their difference."""
    if part != own.unmasked or part >= len(own.parts):
        raise ProtocolError("A part of a cluster's sum arrived out of turn.")
    rows = np.require(own.parts[part], requirements=["C", "W"])
    if [(masked.dtype, masked.shape) for masked in sums] != [(row.dtype, row.shape) for row in rows]:
        raise ProtocolError("A cluster's sum does not match its plan.")
    for row, masked in zip(rows, sums, strict=True):
        row += masked
    own.parts[part], own.unmasked = rows, part + 1
    if own.targets is None:
        return None
    return wrap(seat.keyring, own.targets, as_bytes(rows), "sum", plan.serial, own.count, part)


def mix(seat: Seat[ClusterJob], plan: Plan, own: Combination, request: Mix) -> Mixed:
    """Mix, and seal the result for the members. The collector also adds up the pads."""
    keyring, job, part, result, pads = seat.keyring, seat.job, request.part, None, None
    if part != own.mixed or part >= own.unmasked or (request.pads and part < len(own.parts) - 1):
        raise ProtocolError("A part of the other centres' sums arrived out of turn.")
    own.mixed += 1
    if plan.shape.task == TRAIN:
        mine = own.parts[part]
        values = [(mine, own.count)]
        values += [
            (_open_heard(seat, plan, heard, part, mine.shape[1]), heard.count) for heard in request.heard
        ]
        if sums := [(row, count // len(rows)) for rows, count in values for row in rows]:
            members = [*plan.listeners, *(card for pod in plan.pods for card in pod)]
            mixed = mixing.mix(sums, job.mix, job.trim)
            result = wrap(keyring, members, as_bytes(mixed), "result", plan.serial, part)
    if request.pads:
        pads = np.zeros(plan.shape.tally_words, plan.shape.tally_word)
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


def _open_heard(seat: Seat[ClusterJob], plan: Plan, heard: Heard, part: int, words: int) -> np.ndarray:
    body = unwrap(seat.keyring, heard.parcel, "sum", plan.serial, heard.count, part)
    rows, word = heard.count if seat.job.combine == "set" else 1, ring.word(plan.shape.wide)
    if heard.count < 1 or len(body) != rows * words * word.itemsize:
        raise ProtocolError(f"The sum from {heard.parcel.sender.name!r} has the wrong size.")
    return np.frombuffer(body, word).reshape(rows, words)
