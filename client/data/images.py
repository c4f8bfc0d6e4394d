"""A folder of images, one sub-folder for each class, as bytes of the model's size."""

import warnings
from math import isqrt, prod
from pathlib import Path

import numpy as np

from ...protocol.errors import InputError
from .examples import Examples
from .labels import named_labels

MAX_PIXELS = 120_000_000
MAX_FOLDER_BYTES = 8 << 30

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_UNREAD_SUFFIXES = {".heic", ".heif", ".avif"}  # photos all the same, so refused rather than passed over
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES or path.suffix.lower() in _UNREAD_SUFFIXES


def read_images(path: Path, shape: tuple[int, ...], labels: str | None) -> Examples:
    if labels == "numbers":
        raise InputError(f"{path} holds images, whose folders name classes, and the model predicts numbers.")
    folder = path if path.is_dir() else path.parent
    files = _find(path) if path.is_dir() else [path]
    if labels:
        files = [file for file in files if file.parent != folder]
    if not files:
        needs = " in sub-folders. Put each class's images in a folder named after it" if labels else ""
        raise InputError(f"{path} has no images{needs}.")
    height, width, channels = _geometry(path, shape)
    if len(files) * prod(shape) > MAX_FOLDER_BYTES:
        raise InputError(f"The images in {path} need more than {MAX_FOLDER_BYTES >> 30} GiB, the limit.")
    x = np.empty((len(files), *shape), np.uint8)
    for index, file in enumerate(files):
        x[index] = _pixels(file, (width, height), _MODES[channels]).reshape(shape)
    sources = [file.relative_to(folder).as_posix() for file in files]
    classes, inverse = np.unique([source.partition("/")[0] for source in sources], return_inverse=True)
    y = named_labels(str(path), classes.tolist())[inverse] if labels else np.empty(0, np.int64)
    return Examples(str(path), x, y, sources=sources)


def _find(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Images at any depth, in order of name. A link back to a folder above is passed over."""
    if (real := folder.resolve()) in above:
        return []
    try:
        entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    found = []
    for entry in entries:
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
            continue
        if entry.is_dir():
            found += _find(entry, (*above, real))
        elif is_image(entry):
            found.append(entry)
    return found


def _geometry(path: Path, shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Height, width and channels. A flat model is taken to want a square."""
    if len(shape) == 3 and shape[2] in _MODES:
        return shape[0], shape[1], shape[2]
    if len(shape) == 2:
        return shape[0], shape[1], 1
    for channels in (1, 3):
        if len(shape) == 1 and channels * (side := isqrt(shape[0] // channels)) ** 2 == shape[0]:
            return side, side, channels
    raise InputError(f"{path} holds images, and the model takes {shape}, not (height, width, 1 or 3).")


def _pixels(file: Path, size: tuple[int, int], mode: str) -> np.ndarray:
    try:
        from PIL import Image, ImageOps
    except ImportError:
        raise InputError(f"Reading {file} needs Pillow. Install it, or use an .npz file.") from None
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(mode, (2 * max(size),) * 2)  # a JPEG decodes straight to a smaller size
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # 16 bits, which convert() would clip
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.has_transparency_data and mode != "RGBA":
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return np.asarray(image.convert(mode).resize(size, Image.Resampling.BILINEAR))
    except Image.DecompressionBombError:
        raise InputError(f"{file} has more than {MAX_PIXELS:,} pixels, the limit.") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise InputError(f"Cannot read the image {file}. Save it as JPEG or PNG, or remove it.") from None
