"""edge/runtime.py in a browser, on web/litert.js."""

import weakref
from threading import Lock

import numpy as np
import umbel_litert as litert  # pyright: ignore[reportMissingImports]
from pyodide.ffi import JsException, create_proxy  # pyright: ignore[reportMissingImports]


class Graph:
    """LiteRT.js has a memory of its own, so `invoke` copies the arrays there and back.

    It cannot resize a graph, so a batch size that the file leaves open is 1 whatever `rows` asks for.
    """

    def __init__(self, content: bytes, rows: int = 1) -> None:
        self.lock = Lock()
        try:
            self._graph = graph = litert.load(content)
        except JsException as error:
            raise ValueError(error.message) from error
        self._inputs, self._outputs = (
            [np.zeros(tensor["shape"], tensor["dtype"]) for tensor in tensors.to_py()]
            for tensors in (graph.inputs, graph.outputs)
        )
        self.input_count = len(self._inputs)
        graph.bind(*(create_proxy(array.reshape(-1)) for array in [*self._inputs, *self._outputs]))
        weakref.finalize(self, graph.delete)

    def input(self, position: int) -> np.ndarray:
        return self._inputs[position]

    def output(self, position: int) -> np.ndarray:
        return self._outputs[position]

    def invoke(self) -> None:
        try:
            self._graph.invoke()
        except JsException as error:
            raise RuntimeError(error.message) from error
