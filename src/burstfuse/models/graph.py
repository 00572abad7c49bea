"""An exported network, and running it in ONNX Runtime.

An ONNX file can name other files and load libraries. So a weights file holds none: only a list of steps, each one of a
few arithmetic operators, from which the ONNX model is put together here.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

OPSET, IR_VERSION = 17, 8
OPERATORS = {"Conv", "MatMul", "Add", "Mul", "Relu", "LeakyRelu", "QuantizeLinear", "DequantizeLinear"}
OPERATORS |= {"Transpose", "Reshape", "Shape", "Slice"}
MOST_NODES = 20_000  # the shipped network has about 200
OUTPUT = "output"


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]  # numbers, and lists of whole numbers


class Graph(NamedTuple):
    """Its inputs and its OUTPUT are float32 (batch, rows, columns, channels)."""

    nodes: list[Node]
    constants: dict[str, np.ndarray]

    def unquantised(self) -> "Graph":
        """The same weights, with no activation rounded."""
        nodes, constants = [], dict(self.constants)
        sources: dict[str, str] = {}
        for node in self.nodes:
            inputs = [sources.get(name, name) for name in node.inputs]
            if node.operator not in ("QuantizeLinear", "DequantizeLinear"):
                nodes.append(node._replace(inputs=inputs))
            elif inputs[0] in constants:
                whole, steps = (np.moveaxis(constants[inputs[0]], node.attributes["axis"], -1), constants[inputs[1]])
                constants[node.output] = np.moveaxis(whole.astype(np.float32) * steps, -1, node.attributes["axis"])
            else:
                sources[node.output] = inputs[0]
        return Graph(nodes, constants)


class Session:
    """Runs a graph on the calling thread. Raises ValueError if the graph is unsound."""

    def __init__(self, graph: Graph, inputs: Sequence[str]) -> None:
        if len(graph.nodes) > MOST_NODES or not OPERATORS.issuperset(node.operator for node in graph.nodes):
            raise ValueError("its graph is not plain arithmetic")
        self.inputs = inputs
        nodes = [helper.make_node(op, names, [out], **_numbers(values)) for op, names, out, values in graph.nodes]
        *ends, end = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4) for name in (*inputs, OUTPUT))
        constants = [numpy_helper.from_array(value, name) for name, value in graph.constants.items()]
        model = helper.make_model(
            helper.make_graph(nodes, "network", ends, [end], constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
        )
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1  # a tile for each core beats all cores on each tile
        settings.log_severity_level = 4  # what matters is raised
        onnxruntime.disable_telemetry_events()
        try:
            self.session = onnxruntime.InferenceSession(model.SerializeToString(), settings, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise ValueError(error) from error

    def run(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """Both in and out without the batch axis."""
        feed = {name: array[None] for name, array in zip(self.inputs, arrays, strict=True)}
        try:
            return self.session.run([OUTPUT], feed)[0][0]
        except Exception as error:
            raise (MemoryError if "alloc" in str(error) else ValueError)(error) from error


def _numbers(attributes: dict[str, Any]) -> dict[str, Any]:
    """Raises for anything else."""
    return {
        name: [int(n) for n in value] if isinstance(value, list) else value + 0 for name, value in attributes.items()
    }
