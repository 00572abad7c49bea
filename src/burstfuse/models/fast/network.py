"""The fast model: a U-Net that mixes basis kernels over the lattice."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from burstfuse.models.base import Batch, Model, Recipe
from burstfuse.models.fast import lattice
from burstfuse.models.losses import log_mse
from burstfuse.samples import Cloud, Window


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.second.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        return self.second(functional.leaky_relu(self.first(x), 0.1, inplace=True)).add_(x)


class Fast(Model):
    """Each pixel's continuous kernel (as in CKN) is a mix of a few basis kernels (as in BPN)."""

    architecture = "fast"
    halo, tile = 24, 680
    recipe = Recipe("handheld", crop=80, batch=6)

    def __init__(self, widths: Sequence[int] = (48, 80, 112), basis: int = 64, blocks: int = 1) -> None:
        super().__init__(locals())
        self.multiple = 2 ** len(widths)

        def stage(width: int, count: int) -> nn.Module:
            return nn.Sequential(*(Block(width) for _ in range(count)))

        self.squeeze = nn.Conv2d(lattice.RESIDUALS, 48, 1, bias=False)
        self.basis = nn.Conv2d(48, basis, 3, padding=1, bias=False)
        self.stem = nn.Conv2d(lattice.CHANNELS, widths[0], 1)
        self.responses = nn.Conv2d(basis, widths[0], 1, bias=False)
        self.encoders = nn.ModuleList(stage(width, blocks) for width in widths[:-1])
        self.downs = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.middle = stage(widths[-1], 2 * blocks)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, stride=2) for fine, coarse in pairwise(widths))
        self.decoders = nn.ModuleList(stage(width, blocks) for width in widths[:-1])
        self.coefficients = nn.Conv2d(widths[0], basis, 1)
        self.mix = nn.Conv2d(basis, 12, 1, bias=False)
        self.direct = nn.Conv2d(widths[0], 12, 1)
        self.direct.weight.data *= 0.1

    def inputs(self, cloud: Cloud, window: Window) -> tuple[np.ndarray, ...]:
        return lattice.build(cloud, window)

    def forward(self, features: Tensor, base: Tensor, scale: Tensor, activity: Tensor) -> Tensor:
        x = features.view(torch.bfloat16).permute(0, 3, 1, 2)
        if not torch.is_autocast_enabled(x.device.type):
            x = x.float()
        # Zero weights on the other channels cost less than copying the residuals out.
        squeeze = functional.pad(self.squeeze.weight, (0, 0, 0, 0, 0, lattice.CHANNELS - lattice.RESIDUALS))
        responses = self.basis(functional.conv2d(x, squeeze))
        x = self.stem(x).add_(self.responses(responses))
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(skips[-1])
        x = self.middle(x)
        for up, decoder in zip(self.ups[::-1], self.decoders[::-1], strict=True):
            x = decoder(up(x).add_(skips.pop()))
        # The kernels give nothing on flat, clean colour, and the direct term is held to the same.
        detail = self.mix(self.coefficients(x).mul_(responses)) + self.direct(x) * activity.permute(0, 3, 1, 2)
        cells = base + (detail.permute(0, 2, 3, 1).unflatten(3, (3, 4)) * scale[..., None]).flatten(3)
        return functional.pixel_shuffle(cells.permute(0, 3, 1, 2), 2)

    def loss(self, batch: Batch, progress: float) -> Tensor:
        return log_mse(self(*batch.inputs), batch.truth, batch.camera_to_display)
