"""A folder of images, one sub-folder for each class, as bytes of the model's size."""

import os
import struct
import warnings
from math import isqrt, prod
from pathlib import Path

import numpy as np

from ...protocol.errors import InputError
from .examples import Examples
from .labels import named_labels

MAX_PIXELS = 120_000_000
MAX_FOLDER_BYTES = 8 << 30
MAX_DEPTH = 32

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_UNREAD_SUFFIXES = {".heic", ".heif", ".avif"}  # photos all the same, so refused rather than passed over
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_ORIENTATION = 0x0112
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def is_image(path: str | Path) -> bool:
    suffix = os.path.splitext(path)[1].lower()
    return suffix in _SUFFIXES or suffix in _UNREAD_SUFFIXES


def read_images(path: Path, shape: tuple[int, ...], labels: str | None) -> Examples:
    if labels == "numbers":
        raise InputError(f"{path} holds images, whose folders name classes, and the model predicts numbers.")
    folder, sources = (path, _find(path)) if path.is_dir() else (path.parent, [path.name])
    if labels:
        sources = [source for source in sources if "/" in source]
    if not sources:
        needs = " in sub-folders. Put each class's images in a folder named after it" if labels else ""
        raise InputError(f"{path} has no images{needs}.")
    y = _classes(path, sources) if labels else np.empty(0, np.int64)
    height, width, channels = geometry(path, shape)
    if len(sources) * prod(shape) > MAX_FOLDER_BYTES:
        raise InputError(f"The images in {path} need more than {MAX_FOLDER_BYTES >> 30} GiB, the limit.")
    x = np.empty((len(sources), *shape), np.uint8)
    with warnings.catch_warnings(action="ignore"):
        for index, source in enumerate(sources):
            x[index] = _pixels(os.path.join(folder, source), (width, height), _MODES[channels]).reshape(shape)
    return Examples(str(path), x, y, sources=sources)


def _classes(path: Path, sources: list[str]) -> np.ndarray:
    names, inverse = np.unique([source.partition("/")[0] for source in sources], return_inverse=True)
    wraps = len(names) == 1 or _SPLITS.issuperset(map(str.lower, names))
    if wraps and len({source.split("/")[1] for source in sources if source.count("/") > 1}) > 1:
        raise InputError(
            f"{path} holds only {' and '.join(names)}, with folders inside, so its classes are unclear. "
            "Give the folder that has a sub-folder of images for each class."
        )
    return named_labels(str(path), names.tolist())[inverse]


def _find(folder: Path, above: tuple[Path, ...] = ()) -> list[str]:
    """Images at any depth, in order of name. A link back to a folder above is passed over."""
    if (real := folder.resolve()) in above:
        return []
    if len(above) > MAX_DEPTH:
        raise InputError(f"{above[0]} has folders more than {MAX_DEPTH} deep, the limit.")
    found = []
    try:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
                continue
            if entry.is_dir():
                found += [f"{entry.name}/{name}" for name in _find(folder / entry.name, (*above, real))]
            elif is_image(entry.name):
                found.append(entry.name)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return found


def geometry(path: Path, shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Height, width and channels. A flat model is taken to want a square."""
    if len(shape) == 3 and shape[2] in _MODES:
        return shape[0], shape[1], shape[2]
    if len(shape) == 2:
        return shape[0], shape[1], 1
    for channels in (1, 3):
        if len(shape) == 1 and channels * (side := isqrt(shape[0] // channels)) ** 2 == shape[0]:
            return side, side, channels
    raise InputError(f"{path} holds images, and the model takes {shape}, not (height, width, 1 or 3).")


def _pixels(file: str, size: tuple[int, int], mode: str) -> np.ndarray:
    """Only calls that Pillow 9.4 has, which is what a 32-bit Pi gets."""
    try:
        from PIL import Image, ImageOps
    except ImportError:
        raise InputError(f"Reading {file} needs Pillow. Install it, or use an .npz file.") from None
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(mode, (2 * max(size), 2 * max(size)))  # a JPEG decodes straight to a smaller size
            if image.format != "TIFF" and image.getexif().get(_ORIENTATION, 1) != 1:  # a TIFF turns itself
                image = ImageOps.exif_transpose(image)
            if image.mode == "F":
                raise InputError(f"{file} has floating-point pixels. Put such images in an .npz file.")
            if image.mode.startswith("I"):  # 16 bits, which convert() would clip
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if mode != "RGBA" and (image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info):
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            image = image if image.mode == mode else image.convert(mode)
            return np.asarray(image.resize(size, Image.Resampling.BILINEAR))
    except Image.DecompressionBombError:
        raise InputError(f"{file} has more than {MAX_PIXELS:,} pixels, the limit.") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError, struct.error) as error:
        cause = getattr(error, "strerror", None) or "Save it as JPEG or PNG, or remove it"
        raise InputError(f"Cannot read the image {file}. {cause}.") from None
