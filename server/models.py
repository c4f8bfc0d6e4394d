"""A cluster job's model on its way in and out. TensorFlow runs in a child process, never in the server."""

import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ..protocol.errors import InputError, UmbelError, failure
from ..protocol.model_file import ModelFile
from .run_folder import RunFolder

_KERAS_SUFFIXES = (".keras", ".h5")
_TRAINABLE, _SOURCE_DIGEST = "trainable.tflite", "trainable.sha256"


@contextmanager
def loading_model(path: Path, batch_size: int) -> Iterator[Callable[[], ModelFile]]:
    """A file from `umbel export`, or a Keras model whose export starts now. The function waits for it."""
    if not path.is_file():
        raise InputError(f"The job's model, {path}, does not exist.")
    if path.suffix.lower() not in _KERAS_SUFFIXES:
        yield lambda: ModelFile(path.read_bytes(), str(path))
        return
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / _TRAINABLE
        with _child("umbel.cli", "export", path.absolute(), "--out", out, "--batch-size", batch_size) as wait:

            def exported() -> ModelFile:
                wait()
                return ModelFile(out.read_bytes(), str(path))

            yield exported


def load_model(path: Path, batch_size: int) -> ModelFile:
    with loading_model(path, batch_size) as model:
        return model()


def model_of_run(
    path: Path, batch_size: int, folder: RunFolder, loaded: ModelFile | None = None
) -> ModelFile:
    """The model that the run began with, which the folder keeps so that a resume needs no export."""
    if folder.resumed and (folder.path / _SOURCE_DIGEST).exists():
        if path.is_file() and _digest(path) != (folder.path / _SOURCE_DIGEST).read_bytes():
            raise InputError(
                f"{path} has changed since the run in {folder.path} began. "
                "Put the old file back to resume, or choose another folder with --out."
            )
        return load_model(folder.path / _TRAINABLE, batch_size)
    model = loaded or load_model(path, batch_size)
    folder.write(_TRAINABLE, model.content)
    folder.write(_SOURCE_DIGEST, _digest(path))
    return model


def write_keras(weights: np.ndarray, folder: RunFolder) -> None:
    """Add model.keras to the folder, if the `keras` extra is installed."""
    if find_spec("keras") is None:
        return
    with tempfile.TemporaryDirectory() as scratch:
        np.save(vector := Path(scratch) / "weights.npy", weights)
        try:
            files = folder.path / _TRAINABLE, vector, folder.path / "model.keras"
            with _child("umbel.edge.to_keras", *files) as wait:
                wait()
        except UmbelError as error:
            folder.say(f"The run has model.tflite, but model.keras could not be written. {error}")


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


@contextmanager
def _child(module: str, *arguments: object) -> Iterator[Callable[[], None]]:
    def wait() -> None:
        _, errors = child.communicate()
        if child.returncode:
            reason = errors.rpartition("umbel: ")[2].strip()[-2000:] or f"{module} was killed."
            raise failure(child.returncode, reason)

    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child:
        try:
            yield wait
        finally:
            child.kill()
