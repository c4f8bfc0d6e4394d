"""The settings of a vertical job."""

from dataclasses import dataclass
from typing import Literal

from ..errors import InputError, suggest
from ..keys import check_name
from ..settings import setting

MAX_PARTIES = 32
MAX_HIDDEN_LAYERS = 8


@dataclass(frozen=True, kw_only=True)
class VerticalJob:
    strategy: Literal["vertical"] = setting("Which strategy runs.", "vertical")
    task: Literal["train", "predict", "open"] = setting(
        "Train a model, score new rows with it, or open it to all parties.", "train"
    )
    model: Literal["logistic", "linear", "poisson", "softmax", "mlp"] = setting(
        "`logistic` for two classes, `softmax` for more, `linear` for a number, `poisson` for a count, "
        "or `mlp` for a network."
    )
    parties: list[str] = setting("The names that the parties join with.")
    label_party: str = setting("The party that holds the labels.")
    label: str = setting("The label party's column to predict.", "label")
    id: str = setting("The column that identifies a row at every party.", "id")
    ignore: list[str] | None = setting("Columns to leave out, at whichever party has them.", None)
    hidden: list[int] | None = setting(
        "The widths of an `mlp`'s hidden layers. Default: [64, 32].", None, least=1, most=4096
    )
    activation: Literal["relu", "tanh", "sigmoid"] = setting("Of an `mlp`'s hidden layers.", "relu")
    output: Literal["logistic", "linear", "poisson", "softmax"] | None = setting(
        "An `mlp`'s last layer. Default: `logistic` for two classes, `softmax` for text or up to 20 "
        "whole numbers, else `linear`.",
        None,
    )
    epochs: int | None = setting(
        "Passes over the training rows. Default: more for small tables.", None, least=1, most=1_000_000
    )
    batch_size: int | None = setting(
        "Rows a step. Default: 32 to 1,024, by the size of the table.", None, least=16, most=65_536
    )
    learning_rate: float | None = setting(
        "Given, training is plain SGD on standardised columns. By default each party also decorrelates "
        "its own columns, and the rate follows from the model.",
        None,
        above=0,
    )
    schedule: Literal["constant", "falling"] | None = setting(
        "`falling` lowers the rate evenly over the run. Default: `constant` if `learning_rate` is given.",
        None,
    )
    l2: float = setting("Adds l2 / 2 times the squared weights to the mean loss.", 0.0, least=0)
    validation: float = setting(
        "The share of rows held out for the metrics. With 0 they come from a sample of the training rows.",
        0.2,
        least=0,
        most=0.9,
    )
    patience: int | None = setting(
        "Stop after this many epochs without a lower validation loss, and keep the best epoch's model. "
        "Default: an `mlp` without `epochs` keeps its best epoch, and other models their last.",
        None,
        least=1,
    )
    reshuffle_every: int = setting(
        "Epochs that reuse the same secret batches. Saves most traffic; the server learns that they recur.",
        1,
        least=1,
    )
    trained: str | None = setting(
        "For `predict` and `open`: the id of the training run. Default: each party's latest.", None
    )
    round_timeout: float = setting("Seconds to wait for a party's answer.", 600.0, above=0, most=86_400)
    seed: int = setting("Makes a simulation repeatable. No secret depends on it.", 0, least=0, below=2**63)

    def __post_init__(self) -> None:
        self._check_parties()
        if self.label.strip().casefold() == self.id.strip().casefold():
            raise InputError(f"label and id must be different columns, but both are {self.id!r}.")
        if self.model != "mlp" and (self.hidden is not None or self.output is not None):
            raise InputError(f'hidden and output describe a network. Use model = "mlp", not "{self.model}".')
        if self.hidden is not None and not 1 <= len(self.hidden) <= MAX_HIDDEN_LAYERS:
            raise InputError(f"hidden must list 1 to {MAX_HIDDEN_LAYERS} widths, such as [64, 32].")
        if self.patience is not None and not self.validation:
            raise InputError("patience watches the validation loss, so validation must be above 0.")
        if self.trained is not None and (len(self.trained) != 32 or self.trained.strip("0123456789abcdef")):
            raise InputError("trained must be a run's id: the 32 digits under `model_id` in its result.json.")

    def _check_parties(self) -> None:
        if not 2 <= len(self.parties) <= MAX_PARTIES:
            raise InputError(f"parties must name 2 to {MAX_PARTIES} parties, not {len(self.parties)}.")
        if len({name.casefold() for name in self.parties}) < len(self.parties):
            raise InputError("parties must list each name only once.")
        for name in self.parties:
            if set(check_name(name)) & set("/\\=") or not name.strip("."):
                raise InputError(f"{name!r} cannot name a party's folder. Leave out '/', '\\' and '='.")
        if self.label_party not in self.parties:
            raise InputError(
                f"label_party {self.label_party!r} is not among the parties. "
                f"{suggest(self.label_party, self.parties)}"
            )

    @property
    def helper(self) -> str:
        """The first feature holder. It holds the bias, and is the label party's partner in everything."""
        return next(name for name in self.parties if name != self.label_party)

    @property
    def hidden_widths(self) -> list[int]:
        return self.hidden or ([64, 32] if self.model == "mlp" else [])

    @property
    def keeps_best(self) -> bool:
        """A network's default epochs are enough for a hard task, and would overfit an easy one."""
        return self.patience is not None or (self.model == "mlp" and not self.epochs and self.validation > 0)

    @property
    def whitens(self) -> bool:
        return self.learning_rate is None
