"""An exported network, and running it in ONNX Runtime.

An ONNX file can name other files and load libraries. So a weights file holds none: only a list of steps, each one of a
few arithmetic operators, from which the ONNX model is put together here.
"""

import os
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or the import stores an identifier of the device, and reports
import onnxruntime

OPSET, IR_VERSION = 17, 8
OPERATORS = {"Conv", "MatMul", "Add", "Mul", "Relu", "LeakyRelu", "QuantizeLinear", "DequantizeLinear"}
OPERATORS |= {"Transpose", "Reshape", "Shape", "Slice"}
TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}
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
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1  # a tile for each core beats all cores on each tile
        settings.enable_mem_pattern = False  # it would claim new memory for each shape of tile
        settings.log_severity_level = 4  # what matters is raised
        onnxruntime.disable_telemetry_events()  # on Windows, it has a channel of its own
        try:
            self.session = onnxruntime.InferenceSession(as_onnx(graph, inputs), settings, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise ValueError(error) from error

    def run(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """Both in and out without the batch axis."""
        feed = {name: array[None] for name, array in zip(self.inputs, arrays, strict=True)}
        try:
            return self.session.run([OUTPUT], feed)[0][0]
        except Exception as error:
            raise (MemoryError if "alloc" in str(error) else ValueError)(error) from error


def as_onnx(graph: Graph, inputs: Sequence[str]) -> bytes:
    """The field numbers are onnx.proto's. Importing the package `onnx` for this would add a tenth to a merge's time."""

    def attribute(name: str, value: Any) -> bytes:
        if isinstance(value, list):
            return _message((1, name), *((8, int(n)) for n in value), (20, 7))
        return (
            _message((1, name), (3, value), (20, 2))
            if isinstance(value, int)
            else _message((1, name), (2, float(value)), (20, 1))
        )

    def node(operator: str, names: list[str], output: str, attributes: dict[str, Any]) -> bytes:
        named = ((5, attribute(*pair)) for pair in attributes.items())
        return _message(*((1, str(name)) for name in names), (2, str(output)), (4, operator), *named)

    def tensor(name: str, value: np.ndarray) -> bytes:
        return _message(*((1, n) for n in value.shape), (2, TYPES[value.dtype.name]), (8, name), (9, value.tobytes()))

    floats = _message(
        (1, _message((1, TYPES["float32"]), (2, _message(*[(1, b"")] * 4))))
    )  # with four axes of any size
    body = _message(
        *((1, node(*step)) for step in graph.nodes),
        (2, "network"),
        *((5, tensor(*pair)) for pair in graph.constants.items()),
        *((11, _message((1, name), (2, floats))) for name in inputs),
        (12, _message((1, OUTPUT), (2, floats))),
    )
    return _message((1, IR_VERSION), (7, body), (8, _message((2, OPSET))))


def _message(*fields: tuple[int, int | float | str | bytes]) -> bytes:
    """In the wire format of Protocol Buffers."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(8 * number), _varint(value % 2**64)]
        elif isinstance(value, float):
            parts += [_varint(8 * number + 5), struct.pack("<f", value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(8 * number + 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)
