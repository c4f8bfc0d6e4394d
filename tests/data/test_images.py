"""Folders of images, as cameras and desktops leave them."""

import io
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from umbel.client.data import images, load_examples
from umbel.protocol.errors import InputError

RED = Image.new("RGB", (8, 8), "red")


def put(path, image=RED, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(image) if isinstance(image, bytes) else image.save(path, **options)
    return path


def pixels(path, shape):
    return load_examples(path, None, shape, labels=None).x[0]


def test_sub_folders_name_classes_and_clutter_is_passed_over(tmp_path):
    for name in ("dog/b.PNG", "dog/2023/a.bmp", "cat/a.webp", "cover.png"):
        put(tmp_path / name, lossless=True)
    for name in (".DS_Store", "cat/._a.png", "cat/Thumbs.db", "__MACOSX/cat/a.png", "cat/@eaDir/a.jpg"):
        put(tmp_path / name, b"clutter")
    (tmp_path / "dog" / "again").symlink_to(tmp_path)
    examples = load_examples(tmp_path, None, [4, 6, 3])
    assert examples.sources == ["cat/a.webp", "dog/2023/a.bmp", "dog/b.PNG"]
    assert examples.y.tolist() == ["cat", "dog", "dog"]
    np.testing.assert_array_equal(examples.x, np.broadcast_to([255, 0, 0], (3, 4, 6, 3)))
    assert load_examples(tmp_path, None, [4, 6, 3], labels=None).sources[1] == "cover.png"


def test_numbered_folders_are_those_classes(tmp_path):
    for name in ("10", "2"):
        put(tmp_path / name / "a.png")
    assert load_examples(tmp_path, None, [64]).targets(11).tolist() == [10, 2]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_a_photo_is_turned_upright(tmp_path, suffix, orientation, turns):
    upright = np.array([[0, 50, 100], [150, 200, 250]], np.uint8)
    stored = Image.fromarray(np.rot90(upright, turns).repeat(64, 0).repeat(64, 1))
    exif = Image.Exif()
    exif[0x0112] = orientation
    found = pixels(put(tmp_path / f"a.{suffix}", stored, exif=exif), [6, 9])
    np.testing.assert_allclose(found[1::3, 1::3], upright, atol=3)


@pytest.mark.parametrize(
    ("name", "image", "options", "colour"),
    [
        ("grey.png", Image.new("L", (8, 8), 90), {}, [90, 90, 90]),
        ("deep.png", Image.new("I;16", (8, 8), 0x8000), {}, [128, 128, 128]),
        ("clear.png", Image.new("RGBA", (8, 8)), {}, [255, 255, 255]),
        ("clear.gif", Image.new("P", (8, 8)), {"transparency": 0}, [255, 255, 255]),
        ("palette.png", RED.quantize(), {}, [255, 0, 0]),
        ("print.jpg", RED.convert("CMYK"), {}, [255, 0, 0]),
        ("misnamed.jpg", RED, {"format": "PNG"}, [255, 0, 0]),
    ],
)
def test_colours(tmp_path, name, image, options, colour):
    np.testing.assert_allclose(
        pixels(put(tmp_path / name, image, **options), [1, 1, 3])[0, 0], colour, atol=1
    )


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.png": RED}, "has no images in sub-folders"),
        ({"cat/a.jpg": b"\xff\xd8\xff"}, "Cannot read the image .*cat/a.jpg"),
        ({"cat/a.heic": b"ftypheic"}, "a.heic. Save it as JPEG or PNG"),
        ({"cat/a.tif": Image.new("F", (8, 8), 0.5)}, "floating-point pixels"),
        ({"train/cat/a.png": RED, "test/dog/a.png": RED}, "holds only test and train"),
        ({"pets/cat/a.png": RED, "pets/dog/a.png": RED}, "holds only pets"),
        ({"a/" * 40 + "a.png": RED}, "32 deep, the limit"),
    ],
)
def test_refusals(tmp_path, files, cause):
    for name, image in files.items():
        put(tmp_path / name, image)
    with pytest.raises(InputError, match=cause):
        load_examples(tmp_path, None, [8, 8, 3])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_damaged_image_is_read_or_refused(tmp_path, kind):
    exif, file = Image.Exif(), io.BytesIO()
    exif.update({0x0112: 6, 0x010F: "Maker", 0x011A: 72})
    RED.save(file, kind, exif=exif)
    read = 0
    for place in range(160):
        content = bytearray(file.getvalue())
        content[place % len(content)] ^= 0x80
        with suppress(InputError):
            read += pixels(put(tmp_path / "a.jpg", bytes(content)), [4, 4]).shape == (4, 4)
    assert 0 < read < 160


@pytest.mark.parametrize("limit", ["MAX_PIXELS", "MAX_FOLDER_BYTES"])
def test_size_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(images, limit, 63)
    with pytest.raises(InputError, match="the limit"):
        pixels(put(tmp_path / "a.png"), [8, 8])
