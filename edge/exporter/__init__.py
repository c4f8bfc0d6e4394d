"""Keras to a .tflite that LiteRT can train with builtin operators alone.

`source` loads the model, `trace` records it as TensorFlow graphs, `lowering` replaces the operators that
LiteRT lacks or runs slowly, `flatbuffer` converts the graphs and `check` compares the result with TensorFlow.
This module alone imports no TensorFlow, so that what can be refused at once is.
"""

import errno
import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...protocol.errors import InputError
from ...protocol.files import write_atomically
from ...protocol.lazy import hidden
from ...protocol.model_file import ModelFile
from ..quiet import quiet
from .losses import loss_named
from .saved import read_config

MAX_BATCH_SIZE = 4096


def export(
    model: Any, out: str | os.PathLike[str], batch_size: int = 32, loss: str | None = None
) -> ModelFile:
    """Write `model`, a Keras model or the path of a .keras file, to `out` as a file that devices can train.

    `loss` is "categorical", "binary" or "mse"; by default the compiled one, or what fits the last layer.
    """
    return _export(model, Path(out), batch_size, loss, unimported=())


def export_alone(model: Path, out: Path, batch_size: int, loss: str | None) -> ModelFile:
    """`export` in half the time, for a process that does nothing else.

    Keras goes without its helpers for audio files and scikit-learn, and nothing is collected at exit.
    """
    with _without_collecting():
        exported = _export(model, out, batch_size, loss, unimported=("scipy", "sklearn"))
        gc.freeze()
    return exported


def _export(model: Any, out: Path, batch_size: int, loss: str | None, unimported: Sequence[str]) -> ModelFile:
    if not 1 <= batch_size <= MAX_BATCH_SIZE:
        raise InputError(f"The batch size must be from 1 to {MAX_BATCH_SIZE:,}, not {batch_size}.")
    chosen = None if loss is None else loss_named(loss)
    if not out.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(out.parent))
    if isinstance(model, str | os.PathLike):
        model = Path(model)
        read_config(model)
        if out.exists() and out.samefile(model):
            raise InputError(f"{out} is the Keras model itself. Give another name, such as model.tflite.")
    if out.is_dir() or out.suffix.lower() in (".keras", ".h5"):
        raise InputError(f"Export writes a .tflite, and {out} is no name for one. Try model.tflite.")
    if not (find_spec("tensorflow") and find_spec("keras")):
        raise InputError(
            "Exporting a Keras model needs TensorFlow. In Umbel's folder: pip install '.[keras]'"
        )
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    with quiet(), _without_collecting():
        with hidden(*unimported):
            from .build import build

        exported = build(model, batch_size, chosen)
    write_atomically(out, exported.content)
    return exported


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Importing TensorFlow and tracing make millions of lasting objects, which the collector would rescan."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
