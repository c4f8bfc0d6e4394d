"""`python -m umbel.edge.to_keras MODEL_FILE WEIGHTS.npy OUT.keras`: trained weights, back in a Keras model.

The exported file carries a .keras archive with a list of where each variable is stored in it, so this needs
h5py and not TensorFlow.
"""

import json
import sys
import zipfile
from io import BytesIO
from pathlib import Path

import h5py
import numpy as np

from ..protocol.errors import InputError, UmbelError
from ..protocol.files import write_atomically
from ..protocol.model_file import ModelFile

WEIGHTS = "model.weights.h5"
DATASETS = "datasets.json"


def to_keras(model: ModelFile, vector: np.ndarray) -> bytes:
    """The content of a .keras file with these weights."""
    try:
        with zipfile.ZipFile(BytesIO(model.archive)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    except zipfile.BadZipFile as error:
        raise InputError(
            f"{model.name} holds no Keras model. Use the file that `umbel export` wrote."
        ) from error
    weights = BytesIO(members[WEIGHTS])
    with h5py.File(weights, "r+") as store:
        for path, array in zip(json.loads(members.pop(DATASETS)), model.arrays(vector), strict=True):
            store[path][...] = array  # pyright: ignore[reportIndexIssue]
    return zipped(members | {WEIGHTS: weights.getvalue()}, zipfile.ZIP_STORED)


def zipped(members: dict[str, bytes], compression: int) -> bytes:
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, compression, compresslevel=1)
    return content.getvalue()


def main(arguments: list[str]) -> int:
    try:
        if len(arguments) != 3:
            raise InputError("usage: python -m umbel.edge.to_keras MODEL_FILE WEIGHTS.npy OUT.keras")
        model, weights, out = arguments
        write_atomically(out, to_keras(ModelFile(Path(model).read_bytes(), model), np.load(weights)))
    except (UmbelError, EOFError, OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
