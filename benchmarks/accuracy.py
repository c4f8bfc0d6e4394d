"""Cluster gossip's accuracy on Fashion-MNIST, beside FedAvg and central SGD on the same split and model."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from umbel.edge import Optimizer, Trainer
from umbel.server import simulate
from umbel.server.simulation.partition import dirichlet

from . import fashion
from .rows import Row, table

DEVICES, ALPHA, BATCH, RATE = 48, 0.3, 32, 0.1
ROUNDS, STEPS, GRADIENT_ROUNDS = 50, 20, 600
SEEDS = 0, 1, 2


def run() -> list[Row]:
    trainer = Trainer(fashion.mlp(784, 64, 10)[1])
    train, test = (dict(np.load(path)) for path in fashion.files())

    def percent(baseline: Any) -> float:
        scores = [trainer.evaluate(baseline(trainer, **train, seed=seed), **test) for seed in SEEDS]
        return 100 * float(np.mean([score.accuracy or 0 for score in scores]))

    def row(work: str, peer: str, value: float, slack: float, **changes: Any) -> Row:
        return Row(work, _umbel(changes), "%", peer, value, limit=value - slack, higher=True)

    averaged, central = percent(_fedavg), percent(_central_sgd)
    work = f"Fashion-MNIST, {DEVICES} devices"
    return [
        row(f"{work}, {ROUNDS} rounds of {STEPS} steps", "FedAvg", averaged, 1),
        row(
            "The same, 20% missing each round",
            "FedAvg, none missing",
            averaged,
            2,
            **{"simulate.dropout": 0.2},
        ),
        row(
            f"{work}, {GRADIENT_ROUNDS} rounds of gradients",
            "Central SGD",
            central,
            1,
            share="gradient",
            rounds=GRADIENT_ROUNDS,
        ),
    ]


def _umbel(changes: dict[str, Any]) -> float:
    train, test = fashion.files()
    job = {
        "model": fashion.mlp(784, 64, 10)[1],
        "devices": DEVICES,
        "rounds": ROUNDS,
        "local_steps": STEPS,
        "batch_size": BATCH,
        "learning_rate": RATE,
        "simulate": {"data": train, "test": test, "dirichlet": ALPHA},
    }
    with tempfile.TemporaryDirectory() as scratch:
        runs = [
            simulate(job | {"seed": s}, set=changes, out=Path(scratch, str(s)), quiet=True) for s in SEEDS
        ]
    return 100 * float(np.mean([one.metrics["accuracy"] for one in runs]))


def _fedavg(trainer: Trainer, x: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    rng, weights = np.random.default_rng(seed), trainer.model.initial
    shares = [(x[rows], y[rows]) for rows in dirichlet(y, DEVICES, ALPHA, rng) if len(rows)]
    for _ in range(ROUNDS):
        trained = [
            trainer.fit(weights, *share, STEPS, BATCH, Optimizer("sgd", RATE), rng)[0] for share in shares
        ]
        weights = np.average(trained, axis=0, weights=[len(y) for _, y in shares]).astype(np.float32)
    return weights


def _central_sgd(trainer: Trainer, x: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """Each step takes as many rows as the whole fleet does in a round."""
    optimizer, rng = Optimizer("sgd", RATE), np.random.default_rng(seed)
    return trainer.fit(trainer.model.initial, x, y, GRADIENT_ROUNDS, DEVICES * BATCH, optimizer, rng)[0]


if __name__ == "__main__":
    print(table(run()))
