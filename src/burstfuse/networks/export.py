"""From the fast network, or the trust network, to the graph that runs without PyTorch.

The network's own `cells` is traced, and each step is put in ONNX's terms, with channels last throughout. Layers whose
activations have a known range are quantised to 8 bits.
"""

import operator
from typing import NamedTuple

import numpy as np
from torch import fx, nn

from burstfuse.core.graph import OUTPUT, Graph, Node
from burstfuse.networks.base import Network
from burstfuse.networks.fast.layers import Entry, Exit, Up

CLIPPED_RANGE = 0.65  # share of its range that a signed activation keeps: finer steps win more than rare values lose
WEIGHT_LEVELS = 63  # without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights cannot overflow
FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]  # to channels first, and back


class _Value(NamedTuple):
    name: str
    step: float | None = None  # between two levels, if it is quantised


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, nn.Conv2d | Entry | Up) or super().is_leaf_module(module, name)


def export(network: Network) -> Graph:
    tracer = _Tracer()
    tracer.traced_func_name = "cells"
    writer = _Writer(network, network.config.get("activation_ranges") or {})
    for node in tracer.trace(network).nodes:
        writer.translate(node)
    return writer.graph


class _Writer:
    def __init__(self, network: Network, ranges: dict[str, float]) -> None:
        self.network, self.ranges, self.graph = network, ranges, Graph([], {})
        self.values: dict[fx.Node, _Value] = {}

    def translate(self, node: fx.Node) -> None:
        inputs = [self.values[source] for source in node.all_input_nodes]
        if node.op == "placeholder":
            value = _Value(node.name)
        elif node.op == "call_module":
            value = self.layer(node, *inputs)
        elif node.target in (operator.add, "add_"):
            value = self.rounded(self.step("Add", *(x.name for x in inputs)), node, inputs[0])
        elif node.target is operator.mul:
            value = _Value(self.step("Mul", *(x.name for x in inputs)))
        elif node.target == "narrow":
            _, _, start, length = node.args
            ends = np.array([[start], [start + length], [3]], np.int64)  # type: ignore[operator]
            value = _Value(self.step("Slice", inputs[0].name, *ends))
        elif node.op == "output":
            self.graph.nodes[-1] = self.graph.nodes[-1]._replace(output=OUTPUT)
            return
        else:
            raise NotImplementedError(f"{node.target} cannot be exported")
        self.values[node] = value

    def layer(self, node: fx.Node, x: _Value, skip: _Value | None = None) -> _Value:
        layer = self.network.get_submodule(str(node.target))
        if isinstance(layer, Entry):
            return self.quantised(x.name, CLIPPED_RANGE * self.ranges["entry"] / 127, 128) if self.ranges else x
        if isinstance(layer, nn.LeakyReLU):
            return _Value(self.step("LeakyRelu", x.name, alpha=layer.negative_slope))
        if isinstance(layer, nn.ReLU):
            rectified = self.step("Relu", x.name)
            return self.quantised(rectified, self.ranges[str(node.target)] / 255, 0) if x.step else _Value(rectified)
        assert isinstance(layer, nn.Conv2d | Up)
        weight = layer.weight.detach().cpu().numpy()
        bias = None if layer.bias is None else layer.bias.detach().cpu().numpy()
        if isinstance(layer, Up):
            assert skip and bias is not None
            return self.rounded(self.step("Add", self.upsampled(node, x, weight, bias), skip.name), node, x)
        if weight.shape[2] == 1 and (isinstance(layer, Exit) or not x.step):
            product = self.step("MatMul", x.name, self.weights(weight[..., 0, 0].T, 1, x)[0])
            product = product if bias is None else self.step("Add", product, bias)
            return self.quantised(product, self.step_size(node), 128) if node.target in self.ranges else _Value(product)
        result = self.convolved(x, weight, bias, layer.stride[0], int(layer.padding[0]))
        (user, *_) = node.users
        is_rectified = user.op == "call_module" and isinstance(self.network.get_submodule(str(user.target)), nn.ReLU)
        return _Value(result, x.step) if is_rectified else self.rounded(result, node, x)

    def upsampled(self, node: fx.Node, x: _Value, weight: np.ndarray, bias: np.ndarray) -> str:
        """A 1 x 1 convolution gives the four fine places of each coarse one as channels, which are then dealt out."""
        wide = self.convolved(x, weight.transpose(2, 3, 1, 0).reshape(-1, len(weight), 1, 1), np.tile(bias, 4), 1, 0)
        shape = self.step("Mul", self.step("Shape", x.name), np.array([1, 2, 2, 0], np.int64))
        shape = self.step("Add", shape, np.array([0, 0, 0, len(bias)], np.int64))
        levels = (np.float32(self.step_size(node)), np.uint8(128)) if x.step else ()
        fine = self.step("QuantizeLinear", wide, *levels) if levels else wide
        fine = self.step("Reshape", fine, np.array([0, 0, 0, 2, -1], np.int64))
        fine = self.step("Reshape", self.step("Transpose", fine, perm=[0, 1, 3, 2, 4]), shape)
        return self.step("DequantizeLinear", fine, *levels) if levels else fine

    def convolved(self, x: _Value, weight: np.ndarray, bias: np.ndarray | None, stride: int, padding: int) -> str:
        stored, steps = self.weights(weight, 0, x)
        terms: list[str | np.ndarray] = [stored]
        if bias is not None and x.step:
            unit = steps * np.float32(x.step)
            terms.append(self.step("DequantizeLinear", np.rint(bias / unit).astype(np.int32), unit, axis=0))
        elif bias is not None:
            terms.append(bias)
        planes = self.step("Transpose", x.name, perm=FIRST)
        return self.step(
            "Transpose", self.step("Conv", planes, *terms, strides=[stride] * 2, pads=[padding] * 4), perm=LAST
        )

    def weights(self, weight: np.ndarray, axis: int, x: _Value) -> tuple[str | np.ndarray, np.ndarray]:
        """Quantised if `x` is, with a step for each output along `axis`; and those steps."""
        others = tuple(n for n in range(weight.ndim) if n != axis)
        steps = np.maximum(abs(weight).max(others, keepdims=True), 1e-6) / np.float32(WEIGHT_LEVELS)
        if not x.step:
            return weight, steps
        whole, steps = np.rint(weight / steps).astype(np.int8), steps.ravel()
        return self.step("DequantizeLinear", whole, steps, np.zeros(len(steps), np.int8), axis=axis), steps

    def rounded(self, name: str, node: fx.Node, source: _Value) -> _Value:
        """The result of `node`, quantised if its `source` was."""
        return self.quantised(name, self.step_size(node), 128) if source.step else _Value(name)

    def step_size(self, node: fx.Node) -> float:
        """From the innermost layer around `node` whose range is known: a branch may share its sum's."""
        around = [path for path, _ in node.meta["nn_module_stack"].values() if path in self.ranges]
        return CLIPPED_RANGE * self.ranges[around[-1]] / 127

    def quantised(self, name: str, step: float, zero: int) -> _Value:
        levels = np.float32(step), np.uint8(zero)
        return _Value(self.step("DequantizeLinear", self.step("QuantizeLinear", name, *levels), *levels), step)

    def step(self, kind: str, *inputs: str | np.ndarray | np.number, **attributes: float | list[int]) -> str:
        """Add one operator to the graph, and give the name of its result."""
        names = []
        for item in inputs:
            names.append(item if isinstance(item, str) else f"c{len(self.graph.constants)}")
            if not isinstance(item, str):
                self.graph.constants[names[-1]] = np.array(item, order="C")
        self.graph.nodes.append(Node(kind, names, f"v{len(self.graph.nodes)}", attributes))
        return self.graph.nodes[-1].output
