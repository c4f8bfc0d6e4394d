"""The masks that a party and the server both draw from their shared secret, so that none is sent."""

from dataclasses import dataclass

import numpy as np

from . import ring
from .plan import Plan
from .ring import Ring
from .sweep import Sweep, Window, gates


def column_mask(secret: bytes, sweep: Sweep, window: Window, width: int) -> Ring:
    """`U`, from the owner's secret. It is the only mask that repeats, and then over the same rows."""
    return ring.mask(secret, window.shape(width), "U", sweep.batches_of, window.index)


def partner_share(secret: bytes, plan: Plan, owner: str, sweep: int, window: int) -> Ring:
    """`l` as a window begins, from the partner's secret."""
    return ring.mask(secret, plan.block_shape(owner), "l", owner, sweep, window)


@dataclass(frozen=True)
class BlockMasks:
    """What the partner and the server draw for one owner's block and one window. Each has a row a step."""

    shares: Ring  # `l` before each step, and after the last
    p3: Ring
    r: Ring
    v: Ring
    p1: Ring

    @property
    def p2(self) -> Ring:
        """Chosen so that `l -= p1 + p2` leads from each share to the next."""
        return self.shares[:-1] - self.shares[1:] - self.p1


def block_masks(
    secret: bytes, plan: Plan, owner: str, sweep: Sweep, window: Window, start: Ring
) -> BlockMasks:
    """`start` is `l` as the sweep began. After that, `l` is drawn afresh for every step."""
    rows, weights = window.shape(plan.layers[0]), plan.block_shape(owner)
    labels = "block", owner, sweep.number, window.index
    if not sweep.trains:
        unused = np.empty(0, np.uint64)
        return BlockMasks(np.stack([start, start]), ring.mask(secret, rows, *labels), unused, unused, unused)
    shapes = [rows, rows, rows, (window.steps, *weights), (window.steps - 1, *weights)]
    p3, r, v, p1, between = ring.masks(secret, shapes, *labels)
    first = partner_share(secret, plan, owner, sweep.number, window.index) if window.index else start
    last = partner_share(secret, plan, owner, sweep.number, window.index + 1)
    return BlockMasks(np.concatenate([first[None], between, last[None]]), p3, r, v, p1)


@dataclass(frozen=True)
class LayerMasks:
    """What one of the pair and the server draw for one step of a network's later layers."""

    weights: dict[int, Ring]  # its part of `b`, by layer
    values: list[Ring]  # its part of `a`, by gate
    returns: list[Ring]  # the `r` under which the other of the pair gets each gate's result


def paired_shapes(plan: Plan, sweep: Sweep, window: Window) -> list[tuple[int, ...]]:
    """Of the gate results that go to the pair: all but a training step's last, which goes to the owners."""
    visited = gates(plan, sweep)
    return [(window.batch, gate.width) for gate in (visited[:-1] if sweep.trains else visited)]


def layer_masks(secret: bytes, plan: Plan, sweep: Sweep, window: Window) -> LayerMasks:
    layers, values = range(1, len(plan.layers)), paired_shapes(plan, sweep, window)
    shapes = [*values, *values, *map(plan.layer_shape, layers)]
    drawn, count = ring.masks(secret, shapes, "layers", sweep.number, window.index), len(values)
    return LayerMasks(
        dict(zip(layers, drawn[2 * count :], strict=True)), drawn[:count], drawn[count : 2 * count]
    )


def product_shapes(plan: Plan, window: Window, gate: int) -> list[tuple[int, ...]]:
    """Of the products that follow a gate: the next layer's input, or the error and the gradient before it."""
    layer = plan.gates[gate].layer
    if gate < len(plan.layers) - 1:
        return [(window.batch, plan.layers[layer + 1])]
    return [(window.batch, plan.layers[layer - 1]), plan.layer_shape(layer)]


def product_masks(secret: bytes, plan: Plan, sweep: Sweep, window: Window, gate: int) -> list[Ring]:
    """The helper's share of each `a @ b`. The server sends the label party the rest."""
    return ring.masks(
        secret, product_shapes(plan, window, gate), "products", sweep.number, window.index, gate
    )


def score_mask(secret: bytes, shape: tuple[int, ...], sweep: Sweep, part: int) -> Ring:
    """Hides the server's terms of the metrics from the helper. From the label party's secret."""
    return ring.mask(secret, shape, "scores", sweep.number, part)
