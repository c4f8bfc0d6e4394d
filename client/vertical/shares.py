"""A party's shares between sweeps: their first values, a fresh `l`, weight decay, and the saved copy."""

import math

import numpy as np

from ...protocol.streams import derive
from ...protocol.vertical import chain, masks, ring
from ...protocol.vertical.messages import Letters, Rebase
from ...protocol.vertical.plan import Plan
from ...protocol.vertical.ring import Ring
from .peers import Peers
from .vault import Shares, block_name, layer_name


class Tensor:
    """One array of weights, as the sum of its owner's share and its partner's."""

    def __init__(self, plan: Plan, owner: str, layer: int) -> None:
        self.owner, self.partner, self.layer = owner, plan.partner(owner), layer
        self.name = layer_name(layer) if layer else block_name(owner)
        self.shape = plan.layer_shape(layer) if layer else plan.block_shape(owner)
        self.inputs = self.shape[0] - (layer > 0 or owner == plan.helper)  # the rows before the bias

    def other(self, name: str) -> str:
        return self.partner if name == self.owner else self.owner


def tensors(plan: Plan, holder: str) -> list[Tensor]:
    blocks = [Tensor(plan, owner, 0) for owner in plan.widths]
    layers = [Tensor(plan, plan.label_party, layer) for layer in range(1, len(plan.layers))]
    return [tensor for tensor in blocks + layers if holder in (tensor.owner, tensor.partner)]


def initial(plan: Plan, name: str, secret: bytes) -> Shares:
    """Zero for a linear model. In a network each holder draws half the variance: neither knows a weight."""
    shares = {}
    for tensor in tensors(plan, name):
        values = np.zeros(tensor.shape)
        if len(plan.layers) > 1:
            fan_in = tensor.inputs if tensor.layer else sum(plan.widths.values()) - 1
            variance = _gain(plan, tensor.layer) / fan_in / 2
            drawn = chain.uniform(derive(secret, tensor.name), (tensor.inputs, tensor.shape[1]))
            values[: tensor.inputs] = drawn * math.sqrt(3 * variance)
        shares[tensor.name] = ring.encode(values, plan.weight_scale)
    return shares


def _gain(plan: Plan, layer: int) -> float:
    if layer == len(plan.layers) - 1:
        return 0.1 if plan.output in ("linear", "poisson") else 1.0  # a wild first guess would overshoot
    return {"relu": 2.0, "tanh": 1.0, "sigmoid": 8.0}[plan.activation]


def rebase(plan: Plan, peers: Peers, shares: Shares, request: Rebase, secret: bytes) -> Letters:
    """As a partner: take a fresh `l`, and tell each owner how to follow.

    To decay, the two pass through a sharing whose `l` is below 2^62 in size. The shares then add up
    without wrapping, so each side can shrink its own, and the sum is off by one unit at most.
    """
    moves: dict[str, list[Ring]] = {owner: [] for owner in plan.partnered_by(peers.name)}
    for tensor in tensors(plan, peers.name):
        if tensor.partner != peers.name:
            continue
        if tensor.layer:
            fresh = ring.mask(peers.server, tensor.shape, "l", tensor.layer, request.number)
        else:
            fresh = masks.partner_share(peers.server, plan, tensor.owner, request.number, 0)
        between = ring.mask(secret, tensor.shape, tensor.name)
        if request.kept < 1:
            between = (between.view(np.int64) >> 1).view(np.uint64)
        change = [shares[tensor.name] - between, _decayed(tensor, between, request.kept) - fresh]
        moves.setdefault(tensor.owner, []).extend(change)
        shares[tensor.name] = fresh
    return {
        owner: peers.seal(owner, ring.join(move), "rebase", request.number) for owner, move in moves.items()
    }


def follow(plan: Plan, peers: Peers, shares: Shares, request: Rebase, letters: Letters) -> None:
    """As an owner: the other half of `rebase`."""
    if owned := [tensor for tensor in tensors(plan, peers.name) if tensor.owner == peers.name]:
        partner = plan.partner(peers.name)
        content = peers.open(partner, letters.get(partner), "rebase", request.number)
        moves = ring.split(content, [(2, *tensor.shape) for tensor in owned])
        for tensor, (before, after) in zip(owned, moves, strict=True):
            shares[tensor.name] = _decayed(tensor, shares[tensor.name] + before, request.kept) + after


def _decayed(tensor: Tensor, share: Ring, kept: float) -> Ring:
    return np.vstack([ring.shrink(share[: tensor.inputs], kept), share[tensor.inputs :]])


def rerandomised(plan: Plan, peers: Peers, shares: Shares, epoch: int) -> Shares:
    """Shares of the same weights that are safe to store: the server knows `l`, but not these."""
    saved = {}
    for tensor in tensors(plan, peers.name):
        noise = peers.mask(tensor.other(peers.name), tensor.shape, "saved", tensor.name, epoch)
        saved[tensor.name] = shares[tensor.name] + (noise if tensor.owner == peers.name else -noise)
    return saved
