"""A way round a fault in LiteRT's memory planner, which would give a 32-bit Pi wrong gradients in silence.

A reshape shares its input's memory, and arithmetic overwrites an input that nothing else reads. To learn
that, the planner counts the readers of that input and of the memory's first tensor, and forgets the tensors
in between. XNNPACK plans for itself, but the 32-bit runtime lacks it.
"""

from collections import Counter
from copy import copy
from typing import Any

from tensorflow.lite.python.schema_py_generated import BuiltinOperator as Operator

RESHAPES = (Operator.RESHAPE, Operator.EXPAND_DIMS, Operator.SQUEEZE)
_OVERWRITING = (Operator.ADD, Operator.DIV, Operator.MUL, Operator.SOFTMAX, Operator.SUB)


def protect_aliases(model: Any) -> None:
    """Where an operator would overwrite what others still read, give its input a second reader: a twin."""
    graph = model.subgraphs[0]
    readers = Counter(index for operator in graph.operators for index in operator.inputs)
    borrowed, endangered, operators = set(), set(), []
    for operator in graph.operators:
        code, output = model.operatorCodes[operator.opcodeIndex].builtinCode, operator.outputs[0]
        operators.append(operator)
        if code in RESHAPES:
            borrowed.add(output)
            if (source := operator.inputs[0]) in endangered or (source in borrowed and readers[source] > 1):
                endangered.add(output)
        elif code in _OVERWRITING:
            borrowed.add(output)
            if any(index in endangered and readers[index] == 1 for index in operator.inputs):
                operators.append(twin := copy(operator))
                twin.outputs = [len(graph.tensors)]
                graph.tensors.append(copy(graph.tensors[output]))
    graph.operators = operators
