"""The plain U-Net of BPN's appendix A, which its baselines share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolutions(*widths: int) -> nn.Sequential:
    """3 x 3 convolutions from each width to the next, each with a ReLU."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        convolution = nn.Conv2d(before, after, 3, padding=1)
        nn.init.kaiming_uniform_(convolution.weight, nonlinearity="relu")
        layers += [convolution, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UpBlock(nn.Module):
    def __init__(self, before: int, skip: int, after: int) -> None:
        super().__init__()
        self.first, self.rest = convolutions(before, after), convolutions(after + skip, after, after)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        x = self.first(functional.interpolate(x, scale_factor=2, mode="bilinear"))
        return self.rest(torch.cat([x, skip], 1))


class Encoder(nn.Module):
    """Gives the bottleneck and each level's skip, finest first, for the input padded to fit."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.first = convolutions(inputs, widths[0])
        self.levels = nn.ModuleList(convolutions(a, b, b) for a, b in pairwise([widths[0], *widths]))
        self.last = convolutions(*[widths[-1]] * 3)

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        multiple = 2 ** len(self.levels)
        x = self.first(functional.pad(x, (0, -x.shape[3] % multiple, 0, -x.shape[2] % multiple), "replicate"))
        skips = []
        for level in self.levels:
            skips.append(level(x))
            x = functional.max_pool2d(skips[-1], 2)
        return self.last(x), skips


class Decoder(nn.Module):
    """Back to the input's resolution, with `outputs` linear channels."""

    def __init__(self, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        steps = zip(pairwise([*widths[::-1], widths[0]]), widths[::-1], strict=True)
        self.ups = nn.ModuleList(UpBlock(before, skip, after) for (before, after), skip in steps)
        self.out = nn.Sequential(convolutions(*[widths[0]] * 3), nn.Conv2d(widths[0], outputs, 3, padding=1))

    def forward(self, bottleneck: Tensor, skips: list[Tensor]) -> Tensor:
        x = bottleneck
        for up, skip in zip(self.ups, skips[::-1], strict=True):
            x = up(x, skip)
        return self.out(x)


class UNet(nn.Module):
    def __init__(self, inputs: int, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.encoder, self.decoder = Encoder(inputs, widths), Decoder(widths, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.decoder(*self.encoder(x))[..., : x.shape[2], : x.shape[3]]
