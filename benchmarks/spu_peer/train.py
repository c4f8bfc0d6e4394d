"""train.py DATA.npz BATCH EPOCHS RATE exact|linear [HIDDEN...]: mini-batch SGD under SPU's SEMI2K.

These are the fastest settings found: the masked table is opened once and cached, truncation is local, and
a whole epoch is one compiled program over fixed batches. Compiling and sharing the inputs are not timed.
"""

import itertools
import json
import sys
import time
from typing import Any

import numpy as np
from pair import run_pair
from spu import api, libspu


def configuration() -> libspu.RuntimeConfig:
    config = libspu.RuntimeConfig(protocol=libspu.ProtocolKind.SEMI2K, field=libspu.FieldType.FM64)
    config.trunc_allow_msb_error, config.max_concurrency = True, 1
    return config


def compile_epoch(inputs: list[np.ndarray], batch: int, rate: float, sigmoid: str) -> libspu.Executable:
    import jax
    from spu.experimental import make_cached_var
    from spu.utils import frontend

    def epoch(x: Any, y: Any, *weights: Any) -> Any:
        x = make_cached_var(x)

        def step(index: Any, weights: Any) -> Any:
            signal, labels = (jax.lax.dynamic_slice_in_dim(table, index * batch, batch) for table in (x, y))
            tape, active = [], None
            for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
                if tape:
                    active = signal > 0
                    signal = signal * active
                tape.append((signal, active, kernel, bias))
                signal = signal @ kernel + bias
            error = (1 / (1 + jax.numpy.exp(-signal)) if sigmoid == "exact" else signal / 4 + 0.5) - labels
            stepped: tuple[Any, ...] = ()
            for signal, active, kernel, bias in reversed(tape):
                stepped = (
                    kernel - signal.T @ error * (rate / batch),
                    bias - error.sum(0) * (rate / batch),
                    *stepped,
                )
                if active is not None:
                    error = error @ kernel.T * active
            return stepped

        return jax.lax.fori_loop(0, len(y) // batch, step, weights)

    names = [f"input{index}" for index in range(len(inputs))]
    secret = [libspu.Visibility.VIS_SECRET] * len(inputs)
    return frontend.compile(frontend.Kind.JAX, epoch, inputs, {}, names, secret, lambda _: names[2:])[0]


def train(link: Any, program: bytes, shares: list[Any], epochs: int) -> tuple[float, list[Any]]:
    executable, runtime = libspu.Executable(), api.Runtime(link, configuration())
    executable.ParseFromString(program)
    for name, share in zip(executable.input_names, shares, strict=True):
        runtime.set_var(name, share)
    link.barrier()
    start = time.perf_counter()
    for _ in range(epochs):
        runtime.run(executable)
    return time.perf_counter() - start, [runtime.get_var(name) for name in executable.output_names]


def main(path: str, batch: str, epochs: str, rate: str, sigmoid: str, *hidden: str) -> None:
    data, rng, weights = np.load(path), np.random.default_rng(0), []
    x, y = data["x"], data["y"].astype(np.float32)[:, None]
    for rows, columns in itertools.pairwise([x.shape[1], *map(int, hidden), 1]):
        kernel = rng.normal(size=(rows, columns)) * (np.sqrt(2 / rows) if hidden else 0)
        weights += [kernel.astype(np.float32), np.zeros(columns, np.float32)]
    program = compile_epoch([x, y, *weights], int(batch), float(rate), sigmoid).SerializeToString()
    io = api.Io(2, configuration())
    shares = zip(
        *(io.make_shares(value, libspu.Visibility.VIS_SECRET) for value in [x, y, *weights]), strict=True
    )
    seconds, trained = zip(
        *run_pair(train, [(program, list(own), int(epochs)) for own in shares]), strict=True
    )
    weights = [io.reconstruct(list(pair)) for pair in zip(*trained, strict=True)]
    signal = x @ weights[0] + weights[1]
    for kernel, bias in zip(weights[2::2], weights[3::2], strict=True):
        signal = np.maximum(signal, 0) @ kernel + bias
    print(json.dumps({"seconds": max(seconds), "accuracy": float(((signal > 0) == y).mean())}))


if __name__ == "__main__":
    main(*sys.argv[1:])
