"""The steps of an export, in order."""

from typing import Any

import numpy as np

from ...protocol.errors import InputError
from ...protocol.model_file import Contents, ModelFile, assemble
from . import flatbuffer, lowering, source, trace
from .check import check
from .losses import choose_loss
from .noise import feed_noise
from .refusals import refuse_unsupported


def build(given: Any, batch_size: int, loss: str | None) -> ModelFile:
    model, compiled_loss = source.load(given)
    refuse_unsupported(model)
    tracer = trace.Tracer(model)
    try:
        return _build(tracer, batch_size, loss, compiled_loss)
    except (flatbuffer.ConverterError, LookupError, NotImplementedError, TypeError, ValueError) as error:
        raise tracer.blame(error) from error


def _build(tracer: trace.Tracer, batch_size: int, chosen_loss: str | None, compiled_loss: Any) -> ModelFile:
    values = [variable.numpy() for variable in tracer.variables]
    initial = np.concatenate([value.ravel() for value in values], dtype=np.float32)
    if not np.isfinite(initial).all():
        raise InputError("The model has weights that are not finite. Build it anew, or load earlier weights.")

    dtype = "int32" if tracer.model.inputs[0].dtype in ("int32", "int64") else "float32"
    inference = tracer.inference(dtype)
    vocabulary = trace.vocabulary(inference)
    if vocabulary is not None and dtype != "int32":
        inference.retype_input(dtype := "int32")
    loss, logits = choose_loss(chosen_loss, compiled_loss, trace.ending(inference), tracer.outputs)

    training = tracer.training(dtype, batch_size, loss, logits)
    noise = feed_noise(training.traced)
    training.differentiate()
    unlowered = training.traced.snapshot()

    if training.traced.rewrite(lowering.REORDER):
        training.differentiate()
    training.traced.rewrite(lowering.TRAINING)
    inference.rewrite(lowering.INFERENCE)
    for traced in training.traced, inference:
        traced.rewrite(lowering.PORTABLE)
    graph = flatbuffer.serialise(flatbuffer.convert(training.traced))
    contents = Contents(
        input_shape=tracer.input_shape,
        input_dtype=dtype,
        input_limit=vocabulary,
        outputs=tracer.outputs,
        loss=loss,
        logits=logits,
        batch_size=batch_size,
        noise=noise,
        shapes=[list(value.shape) for value in values],
        trainable=sum(value.size for value in values[: len(tracer.trainable)]),
        initial=initial,
        inference=flatbuffer.inference_pieces(flatbuffer.convert(inference), graph),
    )
    exported = ModelFile(assemble(graph, contents, source.archive(tracer.model, tracer.variables)))
    check(exported, [variable.path for variable in tracer.variables], unlowered, tracer.predict)
    return exported
