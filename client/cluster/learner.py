"""A device's own copy of the model: local training, and the results that replace it."""

import json
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from ...edge import Optimizer, Score, Trainer
from ...protocol.cluster.job import ClusterJob
from ...protocol.errors import InputError, ProtocolError, check_format
from ...protocol.model_file import ModelFile
from ...protocol.streams import as_bytes
from ...protocol.wire import Buffer
from .rows import Rows

FORMAT = 1


@lru_cache(maxsize=2)
def open_model(content: bytes) -> tuple[ModelFile, Trainer]:
    """A trainer keeps no state, so every device in a process shares one."""
    model = ModelFile(content, "The server's model")
    return model, Trainer(model)


@dataclass
class Copy:
    """The arrays are never changed in place, so they often share memory."""

    round: int  # the last that was begun
    start: np.ndarray  # the weights that it began with
    weights: np.ndarray
    result: np.ndarray | None = None  # the weights after the last result, which say nothing of this device
    optimizer: list[np.ndarray] = field(default_factory=list)  # kept only when gradients are shared

    def saved(self, run: bytes) -> list[Buffer]:
        """The start of the round: a line of JSON, then the arrays that it lists."""
        apart = [] if self.result is None or self.result is self.start else [self.result]
        arrays = [self.start, *apart, *self.optimizer]
        head = {
            "format": FORMAT,
            "run": run.hex(),
            "round": self.round,
            "result": None if self.result is None else len(apart),
            "arrays": [[array.dtype.str, array.shape] for array in arrays],
        }
        return [json.dumps(head).encode(), b"\n", *map(as_bytes, arrays)]

    @classmethod
    def load(cls, content: bytes, run: bytes) -> "Copy | None":
        """None if `content` belongs to another run."""
        try:
            offset = content.index(b"\n") + 1
            head, arrays = json.loads(content[:offset]), []
            check_format(head["format"], FORMAT, "This device's checkpoint")
            if head["run"] != run.hex():
                return None
            for dtype, shape in head["arrays"]:
                arrays.append(
                    np.frombuffer(content, dtype, int(np.prod(shape)), offset).reshape(shape).copy()
                )
                offset += arrays[-1].nbytes
            result = None if head["result"] is None else arrays[head["result"]]
            return cls(head["round"], arrays[0], arrays[0], result, arrays[1 + (head["result"] or 0) :])
        except (ValueError, LookupError, TypeError) as error:
            raise InputError("This device's checkpoint is damaged. Remove it from the home.") from error


class Learner:
    """With shared parameters a contribution is the trained weights. With shared gradients it is the
    gradient and the new moving state, followed in some rounds by the trainable weights."""

    def __init__(self, job: ClusterJob, model: ModelFile, trainer: Trainer, copy: Copy | None) -> None:
        self.job, self.model, self.trainer = job, model, trainer
        self.copy = copy or Copy(0, model.initial, model.initial)

    def begin(self, round: int) -> None:
        """A round that is run again starts from the same weights."""
        copy = self.copy
        copy.weights = copy.start = copy.start if round == copy.round else copy.weights
        copy.round = round

    def contribute(
        self, rows: Rows, scale: float, parameters: bool, rng: np.random.Generator
    ) -> tuple[np.ndarray, Score]:
        """`scale` weighs this device's step by its rows. Moving state is not a step, and is not scaled."""
        job, start, trainable = self.job, self.copy.start, self.model.trainable
        if job.share == "gradient":
            vector, score = self.trainer.gradient(start, rows.x, rows.y, job.batch_size, rng)
            vector = np.concatenate([vector, start[: trainable if parameters else 0]])
            vector[:trainable] *= scale
            return vector, score
        self.copy.weights, score = self.trainer.fit(
            start, rows.x, rows.y, job.local_steps, job.batch_size, self._optimizer(), rng
        )
        if scale == 1:
            return self.copy.weights, score
        vector = self.copy.weights.copy()
        step = vector[:trainable]
        step -= start[:trainable]
        step *= scale
        step += start[:trainable]
        return vector, score

    def undo(self) -> None:
        self.copy.weights = self.copy.start

    def take(self, result: np.ndarray, parameters: bool) -> None:
        copy, size, trainable = self.copy, self.model.initial.size, self.model.trainable
        if result.size != self.job.vector_words(size, trainable, parameters):
            raise ProtocolError("A result of the wrong size arrived.")
        if self.job.share == "gradient":
            base = result[size:] if parameters else copy.start[:trainable]
            weights, optimizer = np.concatenate([base, result[trainable:size]]), self._optimizer()
            if copy.optimizer:
                optimizer.restore(copy.optimizer)
            optimizer.step(weights[:trainable], result[:trainable].copy())
            result, copy.optimizer = weights, optimizer.state()
        self.adopt(result)

    def adopt(self, weights: np.ndarray) -> None:
        self.copy.start = self.copy.weights = self.copy.result = weights

    def _optimizer(self) -> Optimizer:
        return Optimizer(self.job.optimizer, self.job.rate, self.job.momentum)
