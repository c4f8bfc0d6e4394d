"""What can be read from a .keras file without loading it."""

import json
import zipfile
from pathlib import Path
from typing import Any

from ...protocol.errors import InputError

_SAVE = "Save it from Keras 3 with model.save('model.keras')."


def read_config(path: Path) -> dict[str, Any]:
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a Keras model file. {_SAVE}")
    with path.open("rb") as file:
        start = file.read(8)
    if start[4:] == b"TFL3":  # An exported one ends in an archive with marks for weights, which would load.
        raise InputError(f"{path} is already a .tflite. Export takes the .keras file that it was made from.")
    if start[:4] == b"\x89HDF":
        raise InputError(
            f"{path} is an .h5 file, which holds only weights or can run code when it is loaded. "
            "If you trust it, load it in Keras and save the whole model with model.save('model.keras')."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            config = dict(json.loads(archive.read("config.json")))
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is not a .keras file, or is damaged. {_SAVE}") from error
    return config
