"""What the browser does in place of `cryptography`, LiteRT and Pillow gives what those give."""

import base64

import numpy as np
import pytest
from PIL import Image

from support.deployment import Deployment
from support.layers import BODIES, classifier
from support.models import exported
from support.phone import new_phone, phone_browser, python_in
from umbel.client.data import load_examples
from umbel.edge import export
from umbel.server.simulation import digits

pytestmark = pytest.mark.phone


def primitives_at_work():
    from umbel.protocol.primitives import Keystream, PrivateKey, decrypt, encrypt

    def refused(function, *arguments):
        try:
            function(*arguments)
        except ValueError:
            return True
        return False

    key, other, nonce = PrivateKey(bytes(range(32))), PrivateKey(b"\xff" * 32), bytes(range(12))
    stream, noise = Keystream(key.public), memoryview(bytearray(70_000))
    for start, end in (0, 0), (0, 1), (1, 64), (64, 133), (133, 70_000):
        stream.fill(noise[start:end])
    sealed = [encrypt(key.public, nonce, data) for data in (b"", noise[3:1000])]
    made = [key.public, key.exchange(other.public), noise, *sealed, decrypt(key.public, nonce, sealed[1])]
    refusals = [refused(key.exchange, public) for public in (bytes(32), b"short")]
    refusals += [refused(decrypt, key.public, nonce, data) for data in (sealed[1][:-1], b"")]
    return [[each.hex() for each in made], refusals]


def trainer_at_work(content):
    import numpy as np

    from umbel.edge import Optimizer, Trainer

    trainer, rng = Trainer(content), np.random.default_rng(0)
    model = trainer.model
    x, y = rng.random((50, *model.input_shape), np.float32), np.arange(50) % 2
    weights, score = trainer.fit(model.initial, x, y, 5, 40, Optimizer("momentum", 0.05, 0.9), rng)
    return [*weights.tolist(), score.loss, *trainer.predict(weights, x).ravel().tolist()]


def gradient_of(content):
    import numpy as np

    from umbel.edge import Trainer

    trainer, rng = Trainer(content), np.random.default_rng(0)
    model = trainer.model
    x = (rng.random((4, *model.input_shape)) * (model.input_limit or 1)).astype(model.input_dtype)
    return trainer.gradient(model.initial, x, [0, 1, 2, 1], 4, rng)[0].tolist()


def load_nonsense():
    from umbel.edge import Predictor

    Predictor(bytes(100))


def test_the_seams_agree_with_the_native_libraries(tmp_path):
    with Deployment(tmp_path) as deployment, phone_browser() as browser:
        deployment.serve(digits.demo(tmp_path)).wait_for("Listening")
        page = new_phone(browser).new_page()
        on_the_phone = python_in(page, f"127.0.0.1:{deployment.port}")
        assert on_the_phone(primitives_at_work) == [primitives_at_work()[0], [True] * 4]
        for name in "tiny_binary", "tiny_regression", "tiny_batchnorm", "tiny_images":
            content = exported(name).read_bytes()
            np.testing.assert_allclose(
                on_the_phone(trainer_at_work, content), trainer_at_work(content), atol=1e-4
            )
        with pytest.raises(Exception, match="InputError: LiteRT cannot load"):
            on_the_phone(load_nonsense)

        for file in photo_on_its_side(tmp_path), half_transparent(tmp_path):
            expected = load_examples(file, None, (24, 32, 3), labels=None).x[0]
            assert np.abs(decoded(page, file).astype(int) - expected).mean() < 4


def test_every_kind_of_layer_has_the_native_gradient(tmp_path):
    import keras

    keras.utils.set_random_seed(0)
    models = {body: export(classifier(keras, body), tmp_path / "m.tflite", 4).content for body in BODIES}
    with Deployment(tmp_path) as deployment, phone_browser() as browser:
        deployment.serve(digits.demo(tmp_path)).wait_for("Listening")
        on_the_phone = python_in(new_phone(browser).new_page(), f"127.0.0.1:{deployment.port}")
        for body, content in models.items():
            found, expected = on_the_phone(gradient_of, content), gradient_of(content)
            np.testing.assert_allclose(found, expected, atol=1e-4, err_msg=body.__name__)


def decoded(page, file):
    decode = """async bytes => {
        const {pixels} = await import('/phone/photos.js');
        const blob = new Blob([Uint8Array.from(atob(bytes), each => each.charCodeAt(0))]);
        return [...await pixels(blob, {width: 32, height: 24, channels: 3})];
    }"""
    rgba = page.evaluate(decode, base64.b64encode(file.read_bytes()).decode())
    return np.array(rgba).reshape(24, 32, 4)[..., :3]


def photo_on_its_side(folder):
    """Two gradients, and stripes that a careless reduction would alias."""
    y, x = np.mgrid[:900, :1200]
    pixels = np.stack([x * 255 // 1200, y * 255 // 900, 255 * ((x + y) // 3 % 2)], -1).astype(np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(folder / "photo.jpg", exif=exif, quality=90)
    return folder / "photo.jpg"


def half_transparent(folder):
    image = Image.new("RGBA", (320, 240), (0, 0, 0, 0))
    image.paste((200, 30, 30, 255), (0, 0, 160, 240))
    image.save(folder / "drawing.png")
    return folder / "drawing.png"
