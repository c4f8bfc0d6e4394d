"""What a device puts into each kind of exchange, in the ring and not yet masked."""

from collections.abc import Callable

import numpy as np

from ...edge import Score
from ...protocol.cluster import census, ring
from ...protocol.cluster.messages import ADVICE, NO_RESULT, NOT_FINITE, TOO_LARGE, Passed, Plan, Shape
from ...protocol.cluster.trained import class_count
from ...protocol.errors import InputError
from ...protocol.model_file import ModelFile
from ..data import Examples
from .learner import Learner
from .rows import Rows, label_names

MAX_EVALUATED_ROWS = 2000

Contribution = tuple[ring.Words, ring.Words] | Passed  # the vector and the tally


def count(examples: Examples, model: ModelFile, plan: Plan) -> Contribution:
    """The row count and, if the plan has room for them, the class names."""
    tally = [np.array([len(examples)], np.uint64)]
    if plan.shape.tally_words > 1:
        names = label_names(examples)
        classes = class_count(model.loss, model.outputs)
        if len(names) > classes:
            raise InputError(f"{examples.name} has {len(names)} classes, and the model only {classes}.")
        tally.append(census.tabulate(names, classes, plan.serial))
    return _tally_only(np.concatenate(tally), plan.shape)


def train(
    learner: Learner,
    rows: Rows,
    weight: float,
    plan: Plan,
    rng: np.random.Generator,
    report: Callable[[str], None],
) -> Contribution:
    shape, members = plan.shape, sum(map(len, plan.pods))
    # A mix covers only part of the fleet. A step scaled past half of that part would overshoot.
    scale = min(weight, max(2, members * (learner.job.target_count + 1) / 2))
    with np.errstate(all="ignore"):
        vector, score = learner.contribute(rows, scale, shape.parameters, rng)
        try:
            # The final average adds up the whole fleet in the wide ring, so a result must fit there too.
            words = ring.encode(vector, shape.fleet if shape.wide else members, shape.wide)
        except OverflowError:
            learner.undo()
            why = TOO_LARGE if np.isfinite(vector).all() else NOT_FINITE
            if shape.wide or why == NOT_FINITE:  # otherwise the round is run again in the wide ring
                report(f"Round {shape.round}: sitting out, because the update is {why}. {ADVICE}")
            return Passed(why)
    line = f"Round {shape.round}/{learner.job.round_count}: loss {score.loss:.4g}"
    report(line if score.accuracy is None else f"{line}, accuracy {score.accuracy:.3f}")
    return words, _score_words(score, 1, shape)


def average(learner: Learner, shape: Shape) -> Contribution:
    """The last result, never the device's own trained model."""
    if learner.copy.result is None:
        return Passed(NO_RESULT)
    try:
        return _tally_only(ring.encode(learner.copy.result, shape.fleet, shape.wide), shape)
    except OverflowError:
        return Passed(TOO_LARGE)


def evaluate(
    learner: Learner, rows: Rows, weight: float, shape: Shape, rng: np.random.Generator
) -> Contribution:
    chosen = rng.choice(len(rows), min(len(rows), MAX_EVALUATED_ROWS), replace=False)
    with np.errstate(all="ignore"):
        score = learner.trainer.evaluate(learner.copy.weights, rows.x[chosen], rows.y[chosen])
    return _tally_only(_score_words(score, weight, shape), shape)


def _score_words(score: Score, weight: float, shape: Shape) -> ring.Words:
    fits = abs(weight * score.loss) < ring.limit(shape.fleet, wide=True)
    values = [weight, weight * score.loss if fits else 0, weight * (score.accuracy or 0), not fits]
    return ring.encode(values, shape.fleet, wide=True)


def _tally_only(tally: ring.Words, shape: Shape) -> Contribution:
    return np.zeros(0, ring.word(shape.wide)), tally
