"""The training that the protocol must equal: one process, plain integer weights, no shares and no masks.

It has its own generator, arithmetic and activations. From a run it takes only the inputs: the sizes and
scales, the fixed-point table, and the parties' private random bytes.
"""

import hmac
import itertools
import math

import msgpack
import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from umbel.client.vertical.shares import initial
from umbel.protocol.vertical.sweep import Sweep, score_parts, windows


def expand(key, *labels):
    return hmac.digest(key, msgpack.packb(labels) + b"\x01", "sha256")


def stream(key, dtype, *shape):
    cipher = Cipher(algorithms.ChaCha20(key, bytes(16)), None).encryptor()
    return np.frombuffer(cipher.update(bytes(math.prod(shape) * np.dtype(dtype).itemsize)), dtype).reshape(
        shape
    )


def ranking(key, *shape):
    return (stream(key, "u8", *shape) >> np.uint64((shape[-1] - 1).bit_length())).argsort(kind="stable")


def generator(contributions):
    number = expand(hmac.digest(b"umbel 1", b"".join(contributions), "sha256"), "chain")
    while True:
        yield number
        number = expand(number, "next")


def whole(values):
    return np.rint(values).astype(np.int64)


def softmax(z):
    powers = np.exp(z - z.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


ACTIVATIONS = {"relu": lambda z: z * (z > 0), "tanh": np.tanh, "sigmoid": sigmoid}
SLOPES = {"relu": lambda h: h > 0, "tanh": lambda h: 1 - h**2, "sigmoid": lambda h: h * (1 - h)}
OUTPUTS = {"logistic": sigmoid, "linear": lambda z: z, "poisson": np.exp, "softmax": softmax}


class Reference:
    """`after[epoch]` is the weights of each layer. `outputs` is each step's last pre-activations, by row."""

    def __init__(self, federation):
        self.plan, self.job = plan, job = federation.plan, federation.job
        self.profiles = {name: device.profile for name, device in federation.devices.items()}
        self.x = np.hstack([federation.member(name).rows.features for name in plan.widths]).astype(np.int64)
        rows = federation.member("bank").rows
        self.y = rows.targets(np.arange(len(self.x)))
        self.chain = generator(self.profiles[name].secret("seed", "train", 0) for name in job.parties)
        split = ranking(expand(next(self.chain), "rows"), len(self.x))
        self.held, self.training = np.sort(split[: plan.held_rows]), np.sort(split[plan.held_rows :])
        begun = [each.request.begin for each in federation.traffic if getattr(each.request, "begin", None)]
        self.sweeps = {sweep.epoch: sweep for sweep in begun if sweep.trains}
        self.one = 2**plan.feature_bits
        self.weight_scale = self.one * 2.0**plan.error_bits * plan.batch / plan.rate
        self.weights, self.outputs = self._initial_weights(), []
        self.after = [[layer.copy() for layer in self.weights]]
        for epoch in range(1, federation.outcome["epochs_completed"] + 1):
            self._epoch(epoch)
            self.after.append([layer.copy() for layer in self.weights])

    def _initial_weights(self):
        drawn = [initial(self.plan, name, own.secret("weights")) for name, own in self.profiles.items()]

        def total(tensor):
            return sum(shares[tensor].view(np.int64) for shares in drawn if tensor in shares)

        first = np.vstack([total(f"block/{owner}") for owner in self.plan.widths])
        return [first, *(total(f"layer/{layer}") for layer in range(1, len(self.plan.layers)))]

    def _epoch(self, epoch):
        plan, depth = self.plan, len(self.plan.layers)
        units = [self._error_unit((epoch - 1) * plan.steps + step) for step in range(plan.steps)]
        if self.job.l2:
            self._decay(math.exp(-self.job.l2 * plan.rate * sum(units) / 2**plan.error_bits), 3 * epoch - 2)
        number = next(self.chain)
        if (epoch - 1) % self.job.reshuffle_every == 0:
            self.order = self.training[ranking(expand(number, "rows"), len(self.training))]
        for window in windows(plan, self.sweeps.get(epoch, Sweep(0, "train", epoch, 0, 0, False))):
            noise = self._noise(window.steps)
            for step in range(window.steps):
                at = window.first_step + step
                rows = self.order[at * plan.batch : (at + 1) * plan.batch]
                self._step(rows, units[at], [each[step] for each in noise])
        validation = windows(plan, Sweep(0, "validate", epoch, plan.scored_rows, 0, False))
        for _ in range(1 + len(validation) * (depth - 1) + len(score_parts(plan, plan.scored_rows))):
            next(self.chain)

    def _error_unit(self, step):
        half, total = 2 ** (self.plan.error_bits - 1), self.plan.steps * self.plan.epochs
        return 2 * (max(half * (total - step) // total, half // 32) if self.plan.falling else half)

    def _noise(self, steps):
        """The dither of each gate, moved back to the entries that it lands on."""
        plan, last, orders, noise = self.plan, len(self.plan.layers) - 1, {}, []
        for layer in [*range(last + 1), *reversed(range(last))]:
            number, width, backward = next(self.chain), plan.layers[layer], layer in orders
            if layer == last and width > 1:
                rows = ranking(expand(number, "entries"), steps, plan.batch)
                classes = ranking(expand(number, "classes"), steps, plan.batch, width)
                orders[layer] = (rows[..., None] * width + classes).reshape(steps, -1)
            elif not backward:
                orders[layer] = ranking(expand(number, "entries"), steps, plan.batch * width)
            halves = stream(expand(number, "dither"), "i8", 2, steps, plan.batch * width) / 2.0**63
            dither = (halves[0] + halves[1]) * (math.sqrt(1.5) / 64)
            function = plan.output if layer == last else plan.activation
            if backward or function in ("logistic", "linear", "tanh", "sigmoid"):
                dither = np.where(stream(expand(number, "signs"), "i1", *dither.shape) < 0, -dither, dither)
            placed = np.empty_like(dither)
            np.put_along_axis(placed, orders[layer], dither, axis=1)
            noise.append(placed.reshape(steps, plan.batch, width))
        return noise

    def _step(self, rows, unit, noise):
        plan, inputs, slopes, noise = self.plan, [self.x[rows]], [], iter(noise)

        def gate(integers, scale):
            return (integers + whole(next(noise) * scale)) / scale

        for weights in self.weights[:-1]:
            hidden = ACTIVATIONS[plan.activation](gate(inputs[-1] @ weights, self.one * self.weight_scale))
            slopes.append(SLOPES[plan.activation](hidden))
            inputs.append(np.column_stack([whole(hidden * self.one), np.full(len(rows), self.one)]))
        z = gate(inputs[-1] @ self.weights[-1], self.one * self.weight_scale)
        self.outputs.append(z)
        errors = whole(OUTPUTS[plan.output](z) * unit) - whole(self.y[rows] * unit)
        for weights in reversed(self.weights):
            change = inputs.pop().T @ errors
            if slopes:
                errors = whole(gate(errors @ weights[:-1].T, unit * self.weight_scale) * slopes.pop() * unit)
            weights -= change

    def _decay(self, kept, number):
        """`w * kept`, rounded down in two parts. The partner's random part decides the last unit."""
        plan, numerator = self.plan, round(kept * 2**30)
        blocks = np.split(self.weights[0], list(itertools.accumulate(plan.widths.values()))[:-1])
        tensors = [
            *(
                (f"block/{o}", plan.partner(o), w, o == plan.helper)
                for o, w in zip(plan.widths, blocks, strict=True)
            ),
            *((f"layer/{index}", plan.helper, w, True) for index, w in enumerate(self.weights) if index),
        ]
        for name, partner, weights, has_bias in tensors:
            secret = self.profiles[partner].secret("rebase", 0, number)
            part = (stream(expand(secret, name), "i8", *weights.shape) >> 1).astype(object)
            shrunk = (part * numerator >> 30) + ((weights.astype(object) - part) * numerator >> 30)
            weights[: len(weights) - has_bias] = shrunk[: len(weights) - has_bias]
