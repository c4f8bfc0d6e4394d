"""Which loss a model is trained with."""

from typing import Any

from ...protocol.errors import InputError, suggest
from ...protocol.model_file import LOSSES

_SPELLINGS = {name: name for name in LOSSES} | {
    "categoricalcrossentropy": "categorical",
    "sparsecategoricalcrossentropy": "categorical",
    "binarycrossentropy": "binary",
    "bce": "binary",
    "meansquarederror": "mse",
}
_LOSS_AFTER = {"softmax": "categorical", "sigmoid": "binary"}
_CHOOSE = "Choose one with --loss categorical, binary or mse."


def loss_named(name: str) -> str:
    """Umbel's name for a loss, given that or Keras's."""
    if loss := _recognise(name):
        return loss
    raise InputError(f"There is no loss {name!r}. {suggest(name, LOSSES)}")


def choose_loss(chosen: str | None, compiled: Any, ending: str, outputs: int) -> tuple[str, bool]:
    """The loss, and whether the model's outputs are logits.

    `compiled` is the loss as Keras serialises it. `ending` is "softmax", "sigmoid", "linear" or "other".
    """
    loss = chosen or (_compiled_loss(compiled, ending) if compiled else _inferred_loss(ending, outputs))
    if loss == "mse":
        return loss, False
    if loss == "categorical" and outputs == 1:
        raise InputError(
            "The categorical loss needs an output a class, and the model has one. Use the binary loss."
        )
    if _LOSS_AFTER.get(ending, loss) != loss:
        raise InputError(
            f"The model ends in {ending}, which goes with the {_LOSS_AFTER[ending]} loss, not {loss}."
        )
    return loss, ending not in _LOSS_AFTER


def _recognise(name: str) -> str | None:
    return _SPELLINGS.get(name.lower().replace("_", ""))


def _compiled_loss(compiled: Any, ending: str) -> str:
    name, settings = _name_and_settings(compiled)
    loss = _recognise(name)
    if loss is None:
        raise InputError(f"The model was compiled with the loss {name!r}, which Umbel lacks. {_CHOOSE}")
    unusual = [key for key in ("label_smoothing", "ignore_class") if settings.get(key) not in (None, 0.0)]
    if settings.get("ignore_class") == 0:
        unusual.append("ignore_class")
    if settings.get("reduction") == "sum":
        unusual.append("reduction='sum'")
    if unusual:
        raise InputError(
            f"The model's loss uses {unusual[0]}, which Umbel lacks. Train without it: --loss {loss}."
        )
    if loss != "mse" and ending not in _LOSS_AFTER and not settings.get("from_logits"):
        raise InputError(
            f"The model's loss, {name}, expects probabilities, but the model ends in neither softmax nor "
            f"sigmoid. Add that activation or, if the outputs are logits, pass --loss {loss}."
        )
    return loss


def _name_and_settings(compiled: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(compiled, str):
        return compiled, {}
    if isinstance(compiled, dict) and "class_name" in compiled:
        config = compiled.get("config")
        return (config, {}) if isinstance(config, str) else (str(compiled["class_name"]), config or {})
    # A list or dictionary, with an entry for the model's one output.
    return _name_and_settings(next(iter(compiled.values() if isinstance(compiled, dict) else compiled)))


def _inferred_loss(ending: str, outputs: int) -> str:
    if ending == "linear":
        return "mse" if outputs == 1 else "categorical"
    if ending not in _LOSS_AFTER:
        raise InputError(f"The model is not compiled, and its last layer does not show its loss. {_CHOOSE}")
    return _LOSS_AFTER[ending]
