"""A network's later layers, which the label party and the helper share.

Both hold every factor of a product as `x + a`, where the server knows `a` and each of them one part of it.
With the server's shares of `a @ b`, each then has a share of `x @ y` without a further message.

A gate's result reaches each of them under the other's `r`, and the other has sent ahead its
`a - unshuffle(r)`. That turns the result into the same form, so a layer costs one round trip each way.
"""

from dataclasses import dataclass, field

import numpy as np

from ...protocol.sealing import Sealed
from ...protocol.vertical import masks, ring
from ...protocol.vertical.masks import LayerMasks
from ...protocol.vertical.ring import Ring
from ...protocol.vertical.sweep import Window
from .draws import Draws
from .vault import Shares, layer_name


@dataclass
class Tape:
    """What one step has opened so far, under masks."""

    weights: dict[int, Ring] = field(default_factory=dict)  # W + b, by layer
    inputs: dict[int, Ring] = field(default_factory=dict)  # h + a, by the layer that takes it
    changes: list[Ring] = field(default_factory=list)  # the other's `a - unshuffle(r)`, by gate


class LaterLayers:
    def __init__(self, draws: Draws, shares: Shares, tape: Tape) -> None:
        self._draws, self._shares, self._tape = draws, shares, tape
        self._peers, self._plan, self._sweep = draws.peers, draws.plan, draws.sweep
        self._leads = self._peers.name == self._plan.label_party
        self._other = self._plan.partner(self._peers.name)
        self._layers = range(1, len(self._plan.layers))

    def opening(self, window: Window) -> Sealed:
        """Begin a step: its part of each masked weight, and its change of mask for each gate."""
        drawn = self._masks(window)
        weights = [self._shares[layer_name(layer)] + drawn.weights[layer] for layer in self._layers]
        changes = [
            self._own_change(window, index) - self._draws.shuffle(window, index).undo(returned)
            for index, returned in enumerate(drawn.returns)
        ]
        self._tape.weights = dict(zip(self._layers, weights, strict=True))
        content = ring.join([*weights, *changes])
        return self._peers.seal(self._other, content, "opening", self._sweep.number, window.index)

    def take_opening(self, window: Window, letter: Sealed) -> None:
        content = self._peers.open(self._other, letter, "opening", self._sweep.number, window.index)
        shapes = masks.paired_shapes(self._plan, self._sweep, window)
        arrays = ring.split(content, [*map(self._plan.layer_shape, self._layers), *shapes])
        self._tape.weights = {layer: self._tape.weights[layer] + arrays[layer - 1] for layer in self._layers}
        self._tape.changes = arrays[len(self._layers) :]

    def advance(self, window: Window, index: int, result: Ring, products: Ring | None) -> Ring:
        """From the result of the gate with this index, its share of what the next gate takes."""
        gate, change = self._draws.gates[index], self._tape.changes[index]
        value = self._draws.shuffle(window, index).undo(ring.checked(result, change.shape))
        value += change
        value += self._own_change(window, index)
        if self._leads:
            triples = ring.split(products, masks.product_shapes(self._plan, window, index))
        else:
            triples = masks.product_masks(self._peers.server, self._plan, self._sweep, window, index)
        if gate.backward or gate.is_output:
            return self._backward(window, gate.layer, value, self._masks(window).values[index], triples)
        value += np.uint64(gate.function.centre * self._draws.feature_scale)
        return self._forward(window, gate.layer + 1, value) + triples[0]

    def _forward(self, window: Window, layer: int, value: Ring) -> Ring:
        drawn = self._masks(window)
        self._tape.inputs[layer] = inputs = ring.with_column(value, int(self._draws.feature_scale))
        mask = ring.with_column(drawn.values[layer - 1], 0)
        return self._product(inputs, mask, self._tape.weights[layer], drawn.weights[layer])

    def _backward(self, window: Window, layer: int, errors: Ring, mask: Ring, triples: list[Ring]) -> Ring:
        drawn, name = self._masks(window), layer_name(layer)
        input_mask = ring.with_column(drawn.values[layer - 1], 0)
        step = self._product(self._tape.inputs[layer].T, input_mask.T, errors, mask) + triples[1]
        self._shares[name] = self._shares[name] - step
        weights, weight_mask = self._tape.weights[layer][:-1], drawn.weights[layer][:-1]
        return self._product(errors, mask, weights.T, weight_mask.T) + triples[0]

    def _product(self, left: Ring, left_mask: Ring, right: Ring, right_mask: Ring) -> Ring:
        """Its share of `x @ y - a @ b`, from `x + a`, `y + b` and its own parts of `a` and `b`."""
        factor = right - right_mask if self._leads else -right_mask
        return ring.matmul(left, factor) - ring.matmul(left_mask, right)

    def _own_change(self, window: Window, index: int) -> Ring:
        """Its part of `a`. The labels ride on it, and turn the output into the error."""
        mask = self._masks(window).values[index]
        return (
            mask - self._draws.targets(window)[0]
            if self._leads and self._draws.gates[index].is_output
            else mask
        )

    def _masks(self, window: Window) -> LayerMasks:
        return self._draws.cached(
            window, "layers", lambda: masks.layer_masks(self._peers.server, self._plan, self._sweep, window)
        )
