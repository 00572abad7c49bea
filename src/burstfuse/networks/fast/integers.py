"""The fast model's U-Net in 8-bit integers, which processors with VNNI multiply twice as fast as bfloat16.

Only the U-Net, which chooses the kernels, is rounded. The kernels are still applied to the samples in floats.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import partial
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from burstfuse.networks.base import uses_avx512
from burstfuse.networks.fast.layers import Block, Down, Entry, Exit, Up

Network = TypeVar("Network", bound=nn.Module)
ZERO = 128  # the byte that stands for 0 in a signed tensor
SPAN = 0.65  # share of its peak that such a tensor spans: finer steps win more than cutting off rare values loses


class Rounded(NamedTuple):
    """(`data` - `zero`) * `step`."""

    data: Tensor  # (B, C, H, W) uint8, channels last
    step: float
    zero: int = ZERO


def is_supported() -> bool:
    """PyTorch keeps these operators for its compiler, and not every version has them."""
    present = all(hasattr(torch.ops.onednn, name) for name in ("qconv_prepack", "qconv_pointwise", "qconv2d_pointwise"))
    return (
        present
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )


@contextmanager
def measured_peaks(network: nn.Module) -> Iterator[dict[str, float]]:
    """Filled with the largest magnitude that each rounded layer gives."""
    peaks: dict[str, float] = {}

    def note(name: str, layer: nn.Module, inputs: object, output: Tensor) -> None:
        peaks[name] = max(peaks.get(name, 1e-3), round(output.abs().max().item(), 3))

    with ExitStack() as hooks:
        for name, layer in network.named_modules():
            if isinstance(layer, Entry | Block | nn.ReLU | Down | Up):
                hooks.enter_context(layer.register_forward_hook(partial(note, name)))
        yield peaks


def with_integers(network: Network, peaks: dict[str, float]) -> Network:
    """A copy of `network` in which each layer of the U-Net is replaced by its twin."""
    copy = deepcopy(network)
    for name, layer in network.named_modules():
        if twin := _TWINS.get(type(layer)):
            steps = SPAN * peaks.get(name, 0) / 127, peaks.get(f"{name}.rectify", 0) / 255
            copy.set_submodule(name, twin(layer, *steps))
    return copy


class _Convolution:
    """One of oneDNN's, with a step for each output channel's weights."""

    def __init__(self, weight: Tensor, bias: Tensor | None, zero: int = ZERO, stride: int = 1) -> None:
        # Without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights cannot overflow.
        most = 127 if uses_avx512() and torch.cpu._is_vnni_supported() else 63
        steps = weight.abs().amax((1, 2, 3)).clamp(min=1e-9) / most
        whole = (weight / steps.view(-1, 1, 1, 1)).round().to(torch.int8).contiguous()
        shape = [stride] * 2, [(weight.shape[2] - 1) // 2] * 2, [1, 1], 1
        packed = torch.ops.onednn.qconv_prepack(whole, steps, 1.0, zero, *shape, None)
        self.weights, self.rest = (packed, steps, torch.zeros(len(steps), dtype=torch.long)), (bias, *shape)

    def __call__(self, x: Rounded, step: float, zero: int = ZERO) -> Rounded:
        """With a `zero` of 0, negative results are cut off: a ReLU."""
        return Rounded(self._run(x, step, zero, None), step, zero)

    def as_floats(self, x: Rounded, dtype: torch.dtype) -> Tensor:
        return self._run(x, 1.0, 0, dtype)

    def added_to(self, total: Rounded, x: Rounded, step: float) -> Rounded:
        """Overwrites `total`."""
        arguments = *x, *self.weights, total.data, *self.rest, step, ZERO, None, total.step, total.zero
        return Rounded(torch.ops.onednn.qconv2d_pointwise.binary(*arguments, "sum", 1.0, "none", [], ""), step)

    def _run(self, x: Rounded, step: float, zero: int, dtype: torch.dtype | None) -> Tensor:
        return torch.ops.onednn.qconv_pointwise(*x, *self.weights, *self.rest, step, zero, dtype, "none", [], "")


class _Entry(nn.Module):
    def __init__(self, layer: Entry, step: float, inner_step: float) -> None:
        super().__init__()
        self.step = step

    def forward(self, x: Tensor) -> Rounded:
        signed = x.div_(self.step).round_().clamp_(-ZERO, ZERO - 1).to(torch.int8)
        return Rounded(signed.view(torch.uint8).add_(ZERO), self.step)


class _Block(nn.Module):
    def __init__(self, layer: Block, step: float, inner_step: float) -> None:
        super().__init__()
        self.first = _Convolution(layer.first.weight, layer.first.bias)
        self.second = _Convolution(layer.second.weight, None, zero=0)
        self.step, self.inner_step = step, inner_step

    def forward(self, x: Rounded) -> Rounded:
        return self.second.added_to(x, self.first(x, self.inner_step, 0), self.step)


class _Down(nn.Module):
    def __init__(self, layer: Down, step: float, inner_step: float) -> None:
        super().__init__()
        self.convolution, self.step = _Convolution(layer.weight, layer.bias, stride=2), step

    def forward(self, x: Rounded) -> Rounded:
        return self.convolution(x, self.step)


class _Up(nn.Module):
    """A 1 x 1 convolution that gives the four fine places of each coarse one as channels."""

    def __init__(self, layer: Up, step: float, inner_step: float) -> None:
        super().__init__()
        assert layer.bias is not None
        weight = layer.weight.permute(2, 3, 1, 0).reshape(-1, layer.in_channels, 1, 1)
        self.convolution, self.step = _Convolution(weight, layer.bias.repeat(4)), step

    def forward(self, x: Rounded, skip: Rounded) -> Rounded:
        count, _, height, width = x.data.shape
        folded = skip.data.permute(0, 2, 3, 1).reshape(count, height, 2, width, -1).transpose(2, 3).flatten(3)
        total = self.convolution.added_to(skip._replace(data=folded.permute(0, 3, 1, 2)), x, self.step)
        fine = total.data.permute(0, 2, 3, 1).unflatten(3, (2, -1)).transpose(2, 3)
        return total._replace(data=fine.reshape(count, 2 * height, 2 * width, -1).permute(0, 3, 1, 2))


class _Exit(nn.Module):
    def __init__(self, layer: Exit, step: float, inner_step: float) -> None:
        super().__init__()
        self.convolution = _Convolution(layer.weight, layer.bias)

    def forward(self, x: Rounded) -> Tensor:
        return self.convolution.as_floats(x, torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32)


_TWINS: dict[type, Callable[..., nn.Module]] = {Entry: _Entry, Block: _Block, Down: _Down, Up: _Up, Exit: _Exit}
