"""Every kind of layer on each Pi. The 32-bit LiteRT is older and has no XNNPACK, so other kernels run."""

import subprocess
import sys

import numpy as np
import pytest

from support.arm import PI32, PI64
from support.layers import BODIES, classifier
from umbel.edge import export

pytestmark = pytest.mark.arm

ANSWER = """
import sys
from pathlib import Path

models, out, *library = sys.argv[1:]
sys.path[:0] = library
import numpy as np
from umbel.edge import Trainer

answers = {}
for path in Path(models).glob("*.tflite"):
    trainer, rng = Trainer(path), np.random.default_rng(0)
    model = trainer.model
    x = (rng.random((4, *model.input_shape)) * (model.input_limit or 1)).astype(model.input_dtype)
    gradient, _ = trainer.gradient(model.initial, x, [0, 1, 2, 1], 4, rng)
    answers[path.stem] = np.append(gradient, trainer.predict(model.initial, x))
np.savez(out, **answers)
"""


def test_gradients_and_predictions_are_this_machines(archives, emulators, tmp_path):
    import keras

    def answers(python, *library):
        subprocess.run([python, "-I", "-c", ANSWER, tmp_path, tmp_path / "answers.npz", *library], check=True)
        return dict(np.load(tmp_path / "answers.npz"))

    keras.utils.set_random_seed(0)
    for body in BODIES:
        export(classifier(keras, body), tmp_path / f"{body.__name__}.tflite", 4)
    expected = answers(sys.executable)
    for system in PI32, PI64:
        library = f"umbel-{system.target}/lib/python3.11"
        subprocess.run(["tar", "-xf", archives[system.target], "-C", tmp_path, library], check=True)
        found = answers(system.python, tmp_path / library)
        for name in (body.__name__ for body in BODIES):
            np.testing.assert_allclose(found[name], expected[name], atol=1e-4, err_msg=f"{name} on {system}")
