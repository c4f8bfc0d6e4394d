"""The user's Keras model: loading it, and saving it for `to_keras`."""

import json
import shutil
import zipfile
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import h5py
import keras
import numpy as np

from ...protocol.errors import InputError
from ..to_keras import DATASETS, WEIGHTS, zipped
from .refusals import refuse_saved_code, summary
from .saved import read_config

# Values that no real variable is filled with, and that float32 holds exactly.
_FIRST_MARK = -16_000_000


def load(source: Any) -> tuple[Any, Any]:
    """The model and its compiled loss, as Keras serialises it. No code in a file is run."""
    if keras.backend.backend() != "tensorflow":
        raise InputError("Export needs Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
    if isinstance(source, keras.Model):
        return source, (source.get_compile_config() or {}).get("loss")
    if not isinstance(source, Path):
        raise InputError(f"Export takes a Keras 3 model or a .keras file, not a {type(source).__name__}.")
    config = read_config(source)
    refuse_saved_code(config)
    try:
        with TemporaryDirectory() as folder:
            # Keras picks a loader by the file's name, and only this one has a safe mode.
            copy = shutil.copyfile(source, f"{folder}/model.keras")
            model = keras.saving.load_model(copy, compile=False, safe_mode=True)
    except Exception as error:
        raise InputError(f"Keras cannot load {source}: {summary(error)}") from error
    return model, (config.get("compile_config") or {}).get("loss")


def archive(model: Any, variables: list[Any]) -> bytes:
    """The model as an uncompiled .keras, with the list of the datasets in it that hold `variables`.

    Keras does not say where it stores a variable, so each is saved filled with a mark and then looked for.
    """
    values = [variable.numpy() for variable in variables]
    try:
        for index, variable in enumerate(variables):
            variable.assign(np.full(variable.shape, _FIRST_MARK - index, np.float32))
        with TemporaryDirectory() as folder, patch.dict(vars(model), compiled=False, optimizer=None):
            model.save(f"{folder}/model.keras")
            with zipfile.ZipFile(f"{folder}/model.keras") as saved:
                members = {name: saved.read(name) for name in saved.namelist()}
    except (NotImplementedError, TypeError, ValueError) as error:
        raise InputError(f"Keras cannot save the model: {summary(error)}") from error
    finally:
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
    paths = _datasets_by_first_value(members[WEIGHTS])
    datasets = [paths[_FIRST_MARK - index] for index in range(len(variables))]
    return zipped(members | {DATASETS: json.dumps(datasets).encode()}, zipfile.ZIP_DEFLATED)


def _datasets_by_first_value(weights: bytes) -> dict[float, str]:
    paths = {}

    def note(path: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype == np.float32 and item.size:
            paths[float(item[(0,) * item.ndim])] = path

    with h5py.File(BytesIO(weights), "r") as store:
        store.visititems(note)
    return paths
