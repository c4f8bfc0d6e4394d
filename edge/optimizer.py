"""Update rules. They run in NumPy, so that the exported graph holds no state."""

from collections.abc import Sequence

import numpy as np

from ..protocol.errors import InputError, suggest

OPTIMIZERS = ("sgd", "momentum", "adam")
_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7


class Optimizer:
    """SGD, SGD with `momentum`, or Adam, each stepping as Keras's does."""

    def __init__(self, name: str, learning_rate: float, momentum: float = 0.9) -> None:
        if name not in OPTIMIZERS:
            raise InputError(f"There is no optimizer {name!r}. {suggest(name, OPTIMIZERS)}")
        self.name = name
        self.learning_rate = float(learning_rate)
        self.momentum = float(momentum)
        self._state: list[np.ndarray] = []

    def step(self, weights: np.ndarray, gradient: np.ndarray, overwrite: bool = False) -> None:
        """Update the first `len(gradient)` of `weights` in place. `overwrite` lets `gradient` be scratch."""
        scratch = gradient if overwrite else np.empty_like(gradient)
        if self.name == "sgd":
            direction = gradient
        elif self.name == "momentum":
            direction = self._velocity(gradient)
        else:
            direction = self._adam(gradient, scratch)
        weights[: len(gradient)] -= np.multiply(direction, self.learning_rate, out=scratch)

    def state(self) -> list[np.ndarray]:
        """A copy of what the optimizer remembers; empty for SGD and before the first step."""
        return [array.copy() for array in self._state]

    def restore(self, state: Sequence[np.ndarray]) -> None:
        self._state = [np.array(array) for array in state]

    def _velocity(self, gradient: np.ndarray) -> np.ndarray:
        self._state = self._state or [np.zeros_like(gradient)]
        (velocity,) = self._state
        velocity *= self.momentum
        velocity += gradient
        return velocity

    def _adam(self, gradient: np.ndarray, scratch: np.ndarray) -> np.ndarray:
        self._state = self._state or [np.zeros_like(gradient), np.zeros_like(gradient), np.zeros(1, np.int64)]
        mean, square, steps = self._state
        steps += 1
        part = np.multiply(gradient, 1 - _BETA_1, out=scratch)
        mean *= _BETA_1
        mean += part
        np.square(part, out=part)
        part *= (1 - _BETA_2) / (1 - _BETA_1) ** 2
        square *= _BETA_2
        square += part
        np.sqrt(square, out=part)
        part += _EPSILON
        np.divide(mean, part, out=part)
        part *= (1 - _BETA_2 ** int(steps[0])) ** 0.5 / (1 - _BETA_1 ** int(steps[0]))
        return part
