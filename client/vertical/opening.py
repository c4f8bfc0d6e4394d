"""Opening a model: partners give owners their shares, and owners tell everyone their weights.

A linear model becomes a CSV file of coefficients, and a network an .npz file. Both apply to the columns as
they stand in the parties' files, and give the label in its own units.
"""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...protocol import codec
from ...protocol.vertical import ring
from ...protocol.vertical.messages import Letters
from ...protocol.vertical.plan import Plan
from ...protocol.vertical.ring import Reals
from ..data import Transform
from ..data.predictions import csv_bytes
from .labels import Labels
from .peers import Peers
from .shares import tensors
from .vault import Setup, Shares

FORMAT = 1
COEFFICIENTS, NETWORK = "opened-model.csv", "opened-model.npz"

_TEXTS, _NUMBERS = ("column", "kind", "category"), ("fill", "low", "high")  # what describes a feature


@dataclass(frozen=True)
class Piece:
    """One party's part of the opened model."""

    features: list[dict[str, Any]]
    weights: Reals
    offset: Reals  # its part of the first layer's bias
    layers: list[Reals]  # this and the next from the label party
    labels: Labels | None


def disclose(plan: Plan, peers: Peers, shares: Shares) -> Letters:
    held: dict[str, list[ring.Ring]] = {}
    for tensor in tensors(plan, peers.name):
        if tensor.partner == peers.name:
            held.setdefault(tensor.owner, []).append(shares[tensor.name])
    return {owner: peers.seal(owner, ring.join(arrays), "disclosed") for owner, arrays in held.items()}


def own_piece(plan: Plan, peers: Peers, setup: Setup, shares: Shares, letters: Letters) -> Piece:
    partner, layers = plan.partner(peers.name), {}
    if owned := [tensor for tensor in tensors(plan, peers.name) if tensor.owner == peers.name]:
        content = peers.open(partner, letters.get(partner), "disclosed")
        for tensor, theirs in zip(owned, ring.split(content, [t.shape for t in owned]), strict=True):
            layers[tensor.layer] = ring.decode(shares[tensor.name] + theirs, plan.weight_scale)
    features = Transform.from_json(setup.transform).describe()
    block = layers.pop(0, np.zeros((0, plan.layers[0])))
    weights, offset = block[: len(features)], block[len(features) :].sum(axis=0)
    if setup.whitening:
        weights, shift = setup.whitening.original(weights)
        offset = offset + shift
    centres, scales = (np.array([feature[key] for feature in features]) for key in ("centre", "scale"))
    weights = weights / scales[:, None]
    return Piece(features, weights, offset - centres @ weights, list(layers.values()), setup.labels)


def assemble(plan: Plan, peers: Peers, own: Piece, letters: Letters) -> tuple[str, bytes]:
    """The name and content of the opened model's file."""
    received = {
        name: codec.unpack(Piece, content) for name, content in peers.open_all(letters, "piece").items()
    }
    pieces = {name: received.get(name, own) for name in peers.parties}
    features = [{"party": name, **feature} for name, piece in pieces.items() for feature in piece.features]
    first = np.vstack([*(piece.weights for piece in pieces.values()), sum(p.offset for p in pieces.values())])
    labels, layers = pieces[plan.label_party].labels, [first, *pieces[plan.label_party].layers]
    assert labels
    layers[-1] = _in_label_units(layers[-1], labels)
    if len(layers) == 1:
        return COEFFICIENTS, _coefficients(features, layers[0], labels)
    return NETWORK, _network(features, layers, labels, plan.activation)


def _in_label_units(layer: Reals, labels: Labels) -> Reals:
    if labels.output == "poisson":
        return np.vstack([layer[:-1], layer[-1] + np.log(labels.unit)])
    return np.vstack([layer[:-1] * labels.unit, layer[-1] * labels.unit + labels.centre])


def _coefficients(features: list[dict[str, Any]], layer: Reals, labels: Labels) -> bytes:
    intercept = {"party": "", "name": "(intercept)"} | dict.fromkeys(_TEXTS, "") | dict.fromkeys(_NUMBERS, 1)
    rows = [*features, intercept]
    names = [f"coefficient_{name}" for name in labels.classes] if labels.outputs > 1 else ["coefficient"]
    return csv_bytes(
        {"party": [row["party"] for row in rows], "feature": [row["name"] for row in rows]}
        | {name: list(map(repr, column)) for name, column in zip(names, layer.T.tolist(), strict=True)}
        | {key: [row[key] or "" for row in rows] for key in _TEXTS}
        | {key: [repr(float(row[key])) for row in rows] for key in _NUMBERS}
    )


def _network(features: list[dict[str, Any]], layers: list[Reals], labels: Labels, activation: str) -> bytes:
    arrays: dict[str, Any] = {"format": FORMAT, "activation": activation, "output": labels.output}
    arrays |= {"classes": np.array(labels.classes, str), "feature": [feature["name"] for feature in features]}
    arrays |= {key: [feature[key] or "" for feature in features] for key in ("party", *_TEXTS)}
    arrays |= {key: [feature[key] for feature in features] for key in _NUMBERS}
    for index, layer in enumerate(layers):
        arrays |= {f"weights_{index}": layer[:-1], f"bias_{index}": layer[-1]}
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()
