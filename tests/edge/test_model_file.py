"""Reading the exported file: any bytes give a model or a refusal that names the file."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given
from hypothesis import strategies as st

from umbel.edge import Trainer
from umbel.protocol import model_file
from umbel.protocol.errors import InputError
from umbel.protocol.model_file import Contents, ModelFile, Piece, assemble

DIGITS = files("umbel.server.simulation").joinpath("digits.tflite").read_bytes()
MODEL = ModelFile(DIGITS)
FOR_DEVICES = MODEL.for_devices()
EMPTY_GRAPH = b"\0\0\0\0TFL3" + bytes(8)
PIECE = Piece(b"<", False, 0, [2, 3], [1, 0])
CONTENTS = Contents([2], "float32", None, 3, "mse", False, 4, 0, [[2, 3]], 6, np.zeros(6, "f4"), [PIECE])


def test_attributes():
    assert (MODEL.input_shape, MODEL.input_dtype, MODEL.input_limit) == ((64,), "float32", None)
    assert (MODEL.outputs, MODEL.loss, MODEL.logits, MODEL.batch_size) == (10, "categorical", False, 32)
    assert MODEL.trainable == MODEL.initial.size == 64 * 64 + 64 + 64 * 10 + 10


def test_arrays_and_vector_are_inverses():
    arrays = MODEL.arrays(MODEL.initial)
    assert [array.shape for array in arrays] == [(64, 64), (64,), (64, 10), (10,)]
    np.testing.assert_array_equal(MODEL.vector(arrays), MODEL.initial)
    with pytest.raises(InputError, match="shapes"):
        MODEL.vector(arrays[::-1])
    with pytest.raises(InputError, match="shape"):
        MODEL.inference(MODEL.initial[1:])


def test_the_file_has_builtin_operators_only():
    for content in DIGITS, MODEL.inference(MODEL.initial):
        codes = schema.ModelT.InitFromPackedBuf(content, 0).operatorCodes
        assert codes and all(code.builtinCode != schema.BuiltinOperator.CUSTOM for code in codes)


def test_the_inference_file_runs_in_a_stock_interpreter():
    rng = np.random.default_rng(0)
    weights, x = rng.normal(0, 0.2, MODEL.initial.size), rng.uniform(0, 16, (5, 64)).astype(np.float32)
    kernel, bias, last_kernel, last_bias = MODEL.arrays(weights)
    odds = np.exp(np.maximum(x / 16 @ kernel + bias, 0) @ last_kernel + last_bias)
    run = Interpreter(model_content=ModelFile(FOR_DEVICES).inference(weights)).get_signature_runner()
    np.testing.assert_allclose(run(input=x)["output"], odds / odds.sum(1, keepdims=True), atol=1e-5)


def test_an_inference_file_is_pointed_to_export():
    with pytest.raises(InputError, match=r"final\.tflite is a \.tflite for inference.*umbel export"):
        ModelFile(MODEL.inference(MODEL.initial), "final.tflite")


def test_a_newer_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(model_file, "FORMAT", model_file.FORMAT + 1)
        content = assemble(EMPTY_GRAPH, CONTENTS, b"")
    with pytest.raises(InputError, match="Upgrade Umbel"):
        ModelFile(content)


@given(st.integers(0, len(DIGITS) - 1))
def test_a_truncated_file_is_refused(length):
    with pytest.raises(InputError, match="mine"):
        ModelFile(DIGITS[:length], "mine")


@given(st.integers(0, 80) | st.integers(0, len(FOR_DEVICES) - 1), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless(position, change):
    content = bytearray(FOR_DEVICES)
    content[position] ^= change
    try:
        trainer = Trainer(ModelFile(bytes(content), "mine"))
    except InputError as error:
        assert "mine" in str(error)
    else:
        assert position < 64
        batch = MODEL.initial, np.ones((1, 64)), [3], 1, np.random.default_rng(0)
        np.testing.assert_array_equal(trainer.gradient(*batch)[0], Trainer(MODEL).gradient(*batch)[0])


@given(st.integers(0, 64), st.binary(max_size=200))
def test_foreign_bytes_are_refused(kept, rest):
    with pytest.raises(InputError, match="mine"):
        ModelFile(DIGITS[:kept] + rest, "mine")


@given(st.booleans(), st.integers(-2, 20), *[st.lists(st.integers(-1, 4), max_size=2)] * 3)
def test_contents_that_disagree_are_refused_on_reading_not_on_use(frozen, start, shape, axes, variable):
    piece = Piece(b"<", frozen, start, shape, axes)
    for contents in replace(CONTENTS, inference=[piece]), replace(CONTENTS, shapes=[variable]):
        try:
            model = ModelFile(assemble(EMPTY_GRAPH, contents, b""), "mine")
        except InputError as error:
            assert "mine is damaged" in str(error)
        else:
            assert model.inference(model.vector(model.arrays(model.initial))).startswith(b"<")
