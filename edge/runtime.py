"""The only module that touches LiteRT. The phone page replaces it with one on LiteRT.js."""

from collections.abc import Sequence
from threading import Lock

import numpy as np

from .quiet import quiet

try:
    # Not CompiledModel, which dies with an illegal instruction on a Pi Zero 2, 3 or 4.
    from ai_edge_litert.interpreter import Interpreter
except ImportError:  # 32-bit ARM has only the older package.
    from tflite_runtime.interpreter import Interpreter  # pyright: ignore[reportMissingImports]


class Graph:
    """A .tflite, ready to run on one thread. A file that cannot run raises ValueError or RuntimeError.

    `rows` asks for that batch size where the file leaves it open; `inputs` has the shapes and types granted.
    """

    def __init__(self, content: bytes, rows: int = 1) -> None:
        self._lock = Lock()
        self._interpreter = interpreter = Interpreter(model_content=content, num_threads=1)
        for tensor in interpreter.get_input_details():
            if rows > 1 and -1 in tensor["shape_signature"][:1]:
                interpreter.resize_tensor_input(tensor["index"], [rows, *tensor["shape"][1:]])
        with quiet():
            interpreter.allocate_tensors()
        inputs = interpreter.get_input_details()
        self.inputs = [(tuple(tensor["shape"].tolist()), np.dtype(tensor["dtype"])) for tensor in inputs]
        self._inputs = [tensor["index"] for tensor in inputs]
        self._outputs = [tensor["index"] for tensor in interpreter.get_output_details()]

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Inputs and outputs are in the file's order. The outputs are the caller's to keep and change."""
        with self._lock:
            for index, value in zip(self._inputs, inputs, strict=True):
                self._interpreter.set_tensor(index, value)
            self._interpreter.invoke()
            return [self._interpreter.get_tensor(index) for index in self._outputs]
