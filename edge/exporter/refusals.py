"""What cannot be exported, said by name and with what to use instead."""

import re
from typing import Any

import keras
from keras import layers

from ...protocol.errors import InputError

MAX_TIME_STEPS = 512
MAX_WEIGHTS = 100_000_000

_PREPARE = "Do this step when you prepare the data, and give the model numbers."
_AUGMENT = "Augment the data beforehand, or use RandomFlip, GaussianNoise or Dropout."
_INSTEAD = {
    "Conv3D.*|ConvLSTM.D": "Use Conv2D with frames as channels, or TimeDistributed(Conv2D) and then an LSTM.",
    "TextVectorization|StringLookup|IntegerLookup|Hashing|HashedCrossing": _PREPARE,
    "CategoryEncoding|Discretization": _PREPARE,
    "Random(?!Flip).*|RandAugment|AugMix|CutMix|MixUp": _AUGMENT,
    "SpectralNormalization": "Use the layer that it wraps, with a kernel_regularizer.",
}
_GENERAL = "Build it from dense, convolutional, pooling, normalization, recurrent or attention layers."


def all_layers(model: Any) -> list[Any]:
    return model._flatten_layers(include_self=False)


def refusal(layer: Any, reason: str, instead: str = _GENERAL) -> InputError:
    return InputError(
        f"Layer {layer.name!r} ({type(layer).__name__}) cannot be exported: {reason}. {instead}"
    )


def summary(error: BaseException) -> str:
    """The gist of one of Keras's or TensorFlow's errors, which run to pages."""
    text = re.sub(r"\x1b\[\d+m|Exception encountered when calling \S+", "", str(error))
    return text.strip().partition("\n")[0][:300]


def refuse_saved_code(config: Any) -> None:
    """Name the layers of a saved model that safe mode would refuse without naming."""
    if isinstance(config, dict) and isinstance(config.get("config"), dict):
        kind, name = config.get("class_name"), config["config"].get("name")
        custom = "build_config" in config and not str(config.get("module")).startswith("keras")
        if kind == "Lambda" or (
            custom and not keras.saving.get_registered_object(config.get("registered_name"))
        ):
            raise InputError(
                f"Layer {name!r} ({kind}) is Python code, which Umbel never runs from a file. Use a built-in "
                "layer such as Rescaling or Activation, or call umbel.edge.export(model, out) from Python."
            )
    if isinstance(config, dict | list):
        for part in config.values() if isinstance(config, dict) else config:
            refuse_saved_code(part)


def refuse_unsupported(model: Any) -> None:
    _refuse_interface(model)
    for layer in all_layers(model):
        _refuse_layer(layer)
    if not model.trainable_variables:
        raise InputError("The model has nothing to train: every layer is frozen or has no weights.")
    if (count := model.count_params()) > MAX_WEIGHTS:
        raise InputError(f"The model has {count:,} weights, and the limit is {MAX_WEIGHTS:,}.")


def _refuse_interface(model: Any) -> None:
    if not getattr(model, "inputs", None):
        raise InputError("The model must be Sequential or functional, and start with keras.Input(shape).")
    if len(model.inputs) != 1 or len(model.outputs) != 1:
        raise InputError(
            f"The model needs one input and one output, not {len(model.inputs)} and {len(model.outputs)}. "
            "Join inputs into one array, and slice it in the model."
        )
    if None in (shape := model.inputs[0].shape[1:]):
        raise InputError(f"The model's input has shape {shape}. Give keras.Input a size for every axis.")
    if len(shape := model.outputs[0].shape) != 2:
        raise InputError(
            f"The model's output has shape {shape[1:]}, not one axis. End it with Flatten or pooling."
        )


def _refuse_layer(layer: Any) -> None:
    for pattern, instead in _INSTEAD.items():
        if re.fullmatch(pattern, type(layer).__name__):
            raise refusal(layer, "LiteRT has no operators to train it", instead)
    if getattr(layer, "data_format", None) == "channels_first":
        raise refusal(layer, "it has its channels first", "Use data_format='channels_last'.")
    if layer.dtype_policy.name not in ("float32", "int32", "int64", "uint8"):
        raise refusal(layer, f"it computes in {layer.dtype_policy.name}", "Use dtype='float32'.")
    if layer.activity_regularizer is not None:
        raise refusal(layer, "it has an activity_regularizer", "Use a kernel_regularizer or Dropout.")
    if any(variable.constraint and variable.trainable for variable in layer._trainable_variables):
        raise refusal(layer, "it has a weight constraint", "Use a kernel_regularizer.")
    if isinstance(layer, layers.UpSampling2D) and layer.interpolation != "nearest":
        raise refusal(layer, f"it is {layer.interpolation}", "Use interpolation='nearest'.")
    if isinstance(layer, layers.RNN) and layer.stateful:
        raise refusal(layer, "it keeps state between batches", "Use stateful=False.")
