"""The exact activations.

One that is odd about its `centre` can be applied to values with secret signs: the server returns
`f(z) - centre`, the signs come off again, and the parties add the centre back.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .ring import Reals

LARGEST_VALUE = 2.0**9


@dataclass(frozen=True)
class Function:
    centred: Callable[[Reals], Reals]
    odd: bool
    centre: float = 0.0
    slope: Callable[[Reals], Reals] = np.ones_like  # the derivative, from what `centred` gave
    largest: float = LARGEST_VALUE  # an argument above this means that training has diverged

    def __call__(self, values: Reals) -> Reals:
        return self.centred(values) + self.centre


def _softmax(values: Reals) -> Reals:
    powers = np.exp(values - values.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


_SIGMOID = Function(lambda z: 0.5 * np.tanh(0.5 * z), odd=True, centre=0.5, slope=lambda h: 0.25 - h * h)

FUNCTIONS = {
    "relu": Function(lambda z: np.maximum(z, 0), odd=False, slope=np.sign),
    "tanh": Function(np.tanh, odd=True, slope=lambda h: 1 - h * h),
    "sigmoid": _SIGMOID,
    "logistic": _SIGMOID,
    "linear": Function(lambda z: z, odd=True),
    "poisson": Function(np.exp, odd=False, largest=20.0),
    "softmax": Function(_softmax, odd=False),
}
