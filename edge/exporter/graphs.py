"""Recording, editing and running TensorFlow graphs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

# Given an operator and its inputs, a tensor to use in place of its output, or None to leave it.
Rule = Callable[..., Any]


@dataclass
class Traced:
    graph: Any
    inputs: list[Any]
    outputs: list[Any]

    def operators(self) -> list[Any]:
        """Those that the outputs need, each after the ones it reads."""
        ordered, seen = [], set()
        stack = [(tensor.op, False) for tensor in [*self.outputs, *self.inputs]]
        while stack:
            operator, ready = stack.pop()
            if ready:
                ordered.append(operator)
            elif operator not in seen:
                seen.add(operator)
                stack += [(operator, True), *((tensor.op, False) for tensor in operator.inputs)]
        return ordered

    def rewrite(self, rules: Mapping[str, Rule]) -> bool:
        """Apply `rules` by operator type, and say whether any changed the graph."""
        changed = False
        with self.graph.as_default():
            for operator in self.operators():
                if operator.type in rules:
                    consumers = operator.outputs[0].consumers()
                    with tf.name_scope(f"{operator.name}/"):
                        new = rules[operator.type](operator, *operator.inputs)
                    if new is not None:
                        _redirect(consumers, operator.outputs[0], new)
                        changed = True
        return changed

    def retype_input(self, dtype: str) -> None:
        """Take the first input as `dtype`, and cast it."""
        old = self.inputs[0]
        with self.graph.as_default():
            self.inputs[0] = tf.compat.v1.placeholder(dtype, old.shape, "x")
            _redirect(old.consumers(), old, tf.cast(self.inputs[0], old.dtype))

    def definition(self) -> Any:
        """The graph as it is now, without dead operators or the control edges of assertions."""
        definition = tf.compat.v1.GraphDef(versions=self.graph.graph_def_versions)
        for operator in self.operators():
            node = definition.node.add()
            node.CopyFrom(operator.node_def)
            node.input[:] = [name for name in node.input if not name.startswith("^")]
            node.attr.pop("_class", None)
        return definition

    def snapshot(self) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
        """A function that runs the graph on TensorFlow, unaffected by later rewriting."""
        definition = self.definition()
        input_names, output_names = ([tensor.name for tensor in part] for part in (self.inputs, self.outputs))
        config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = -1

        def run(inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
            with (
                tf.Graph().as_default() as graph,
                tf.compat.v1.Session(graph=graph, config=config) as session,
            ):
                tf.import_graph_def(definition, name="")
                return session.run(output_names, dict(zip(input_names, inputs, strict=True)))

        return run


def record(function: Callable[..., list[Any]], specs: list[Any]) -> Traced:
    concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
    graph = concrete.graph
    with graph.as_default():
        for value, placeholder in graph.captures:
            if value.dtype != tf.resource:
                _redirect(placeholder.consumers(), placeholder, tf.constant(value.numpy()))
    return Traced(graph, list(graph.inputs[: len(specs)]), list(graph.outputs))


def is_constant(tensor: Any, depth: int = 6) -> bool:
    """Whether the tensor comes from constants in a few steps, as a frozen layer's weights do."""
    if tensor.op.type == "Placeholder" or depth == 0:
        return False
    return all(is_constant(source, depth - 1) for source in tensor.op.inputs)


def _redirect(consumers: list[Any], old: Any, new: Any) -> None:
    new.set_shape(old.shape)
    for consumer in consumers:
        for index, tensor in enumerate(consumer.inputs):
            if tensor is old:
                consumer._update_input(index, new)
