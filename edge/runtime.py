"""The only module that touches LiteRT. The phone page replaces it with one on LiteRT.js."""

from contextlib import nullcontext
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

    `rows` asks for that batch size where the file leaves it open. Whoever shares a graph holds its `lock`.
    """

    _announced = False  # LiteRT announces XNNPACK on standard error, once in a process.

    def __init__(self, content: bytes, rows: int = 1) -> None:
        self.lock = Lock()
        self._interpreter = interpreter = Interpreter(model_content=content, num_threads=1)
        for tensor in interpreter.get_input_details():
            if rows > 1 and -1 in tensor["shape_signature"][:1]:
                interpreter.resize_tensor_input(tensor["index"], [rows, *tensor["shape"][1:]])
        with nullcontext() if Graph._announced else quiet():
            interpreter.allocate_tensors()
        Graph._announced = True
        self._inputs = [interpreter.tensor(tensor["index"]) for tensor in interpreter.get_input_details()]
        self._outputs = [interpreter.tensor(tensor["index"]) for tensor in interpreter.get_output_details()]
        self.input_count = len(self._inputs)

    def input(self, position: int) -> np.ndarray:
        """A view of the graph's memory, which keeps what is written to it. Drop it before `invoke`."""
        return self._inputs[position]()

    def output(self, position: int) -> np.ndarray:
        """A writable view likewise, of a result of the last `invoke`."""
        return self._outputs[position]()

    def invoke(self) -> None:
        self._interpreter.invoke()
