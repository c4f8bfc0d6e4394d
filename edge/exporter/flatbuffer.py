"""TensorFlow graphs as .tflite flatbuffers."""

from dataclasses import replace
from math import prod
from typing import Any

import flatbuffers
import numpy as np
from tensorflow.lite.python import convert as converter
from tensorflow.lite.python import schema_py_generated as schema

from ...protocol.model_file import Piece
from .aliases import RESHAPES, protect_aliases
from .graphs import Traced

ConverterError = converter.ConverterError
_OPERATORS = schema.BuiltinOperator
_LEAST_SHARED_BYTES = 256


def convert(traced: Traced) -> Any:
    """The graph in builtin operators, as an editable model.

    The public converter would first write a SavedModel and optimise it, which takes several times as long.
    """
    content = converter.convert_graphdef(
        traced.definition(),
        traced.inputs,
        traced.outputs,
        enable_mlir_converter=True,
        unfold_batchmatmul=False,
    )
    model: Any = schema.ModelT.InitFromPackedBuf(content, 0)
    protect_aliases(model)
    # The converter's names spell out every operator that was fused, and can outweigh a small model.
    graph = model.subgraphs[0]
    for index, tensor in enumerate(graph.tensors):
        tensor.name = str(index)
    for index, tensor in zip(graph.inputs, traced.inputs, strict=True):
        graph.tensors[index].name = tensor.op.name
    return model


def serialise(model: Any) -> bytes:
    builder = _AlignedBuilder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def inference_pieces(model: Any, training: bytes) -> list[Piece]:
    """Turn the weight inputs of `model` into constants, and cut them out to be filled in after training.

    Constants that the `training` graph holds too are cut out as well, so a frozen backbone is stored once.
    """
    holes = _weights_as_constants(model)
    _name_interface(model)
    content = serialise(model)
    shared = {training[a:b]: a for a, b in _buffer_spans(training) if b - a >= _LEAST_SHARED_BYTES}
    pieces, done = [], 0
    for (start, end), buffer in sorted((span, index) for index, span in enumerate(_buffer_spans(content))):
        hole = holes.get(buffer)
        if hole is None and (found := shared.get(content[start:end])):
            hole = Piece(b"", True, found, [end - start], [0])
        if hole is not None:
            pieces.append(replace(hole, before=content[done:start]))
            done = end
    return [*pieces, Piece(content[done:], False, 0, [0], [0])]


def _weights_as_constants(model: Any) -> dict[int, Piece]:
    """Give each weight a blank buffer, and say by buffer which part of the vector belongs in it.

    XNNPACK takes a convolution only if its filter is a constant, so the operators that put a weight in
    LiteRT's layout are removed, and the piece says how to do their work.
    """
    graph = model.subgraphs[0]
    weights: dict[int, Piece] = {}
    start = 0
    for index in graph.inputs[1:]:
        shape = _shape(graph.tensors[index])
        weights[index] = Piece(b"", False, start, shape, list(range(len(shape))))
        start += prod(shape)
    graph.inputs = graph.inputs[:1]
    kept = []
    for operator in graph.operators:
        if piece := _rearranged(model, operator, weights.get(operator.inputs[0])):
            weights[operator.outputs[0]] = piece
        else:
            kept.append(operator)
    graph.operators = kept
    holes = {}
    for index in sorted(weights.keys() & {index for operator in kept for index in operator.inputs}):
        graph.tensors[index].buffer = len(model.buffers)
        holes[len(model.buffers)] = weights[index]
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = np.zeros(4 * prod(weights[index].shape), np.uint8)
    return holes


def _rearranged(model: Any, operator: Any, piece: Piece | None) -> Piece | None:
    if piece is None:
        return None
    code, tensors = model.operatorCodes[operator.opcodeIndex].builtinCode, model.subgraphs[0].tensors
    if code in RESHAPES and -1 not in _shape(tensors[operator.outputs[0]], open_sizes=True):
        return piece
    if code == _OPERATORS.TRANSPOSE and piece.axes == sorted(piece.axes):
        source, axes = (tensors[index] for index in operator.inputs)
        return replace(
            piece, shape=_shape(source), axes=model.buffers[axes.buffer].data.view(np.int32).tolist()
        )
    return None


def _name_interface(model: Any) -> None:
    """A signature, by which apps address the input and output."""
    graph, signature = model.subgraphs[0], schema.SignatureDefT()
    ends = []
    for name, index in ("input", graph.inputs[0]), ("output", graph.outputs[0]):
        end = schema.TensorMapT()
        end.name = graph.tensors[index].name = name
        end.tensorIndex = index
        ends.append([end])
    signature.inputs, signature.outputs = ends
    signature.signatureKey = "serving_default"
    model.signatureDefs = [signature]


def _shape(tensor: Any, open_sizes: bool = False) -> list[int]:
    sizes = tensor.shapeSignature if open_sizes else tensor.shape
    return [] if sizes is None else [int(size) for size in sizes]


def _buffer_spans(content: bytes) -> list[tuple[int, int]]:
    model: Any = schema.Model.GetRootAs(content)
    spans = []
    for buffer in map(model.Buffers, range(model.BuffersLength())):
        start = buffer._tab.Vector(buffer._tab.Offset(4)) if buffer.DataLength() else 0
        spans.append((start, start + buffer.DataLength()))
    return spans


class _AlignedBuilder(flatbuffers.Builder):
    """Aligns constants to 16 bytes, as the schema asks and the Python builder does not."""

    def CreateNumpyVector(self, x: np.ndarray) -> int:
        if x.dtype == np.uint8:
            self.Prep(16, x.nbytes)
        return super().CreateNumpyVector(x)
