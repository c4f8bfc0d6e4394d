"""Training on devices: Keras to .tflite, and the trainer that runs the result on LiteRT."""

from typing import TYPE_CHECKING

from ..protocol.lazy import exports

if TYPE_CHECKING:
    from ..protocol.model_file import ModelFile
    from .exporter import export
    from .optimizer import Optimizer
    from .predictor import Predictor
    from .score import Score
    from .trainer import Trainer

__all__ = ["ModelFile", "Optimizer", "Predictor", "Score", "Trainer", "export"]
__getattr__ = exports(
    __name__,
    {
        "ModelFile": "..protocol.model_file",
        "Optimizer": ".optimizer",
        "Predictor": ".predictor",
        "Score": ".score",
        "Trainer": ".trainer",
        "export": ".exporter",
    },
)
