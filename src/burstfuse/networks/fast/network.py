"""The fast model: a U-Net that mixes basis kernels over the lattice."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from burstfuse.core.window import Window
from burstfuse.models import lattice
from burstfuse.networks.base import Batch, Model, Recipe
from burstfuse.networks.fast import integers
from burstfuse.networks.fast.layers import Block, Down, Entry, Exit, Up
from burstfuse.networks.losses import log_mse
from burstfuse.samples.cloud import Cloud


class Fast(Model):
    """Each pixel's continuous kernel (as in CKN) is a mix of a few basis kernels (as in BPN).

    `blocks` counts the U-Net's residual blocks at each level, on the way down and again on the way up.
    Each has two 3 x 3 convolutions or, with `expand`, one to twice the width and a 1 x 1 convolution back.
    `leak` is their slope below zero. With none, training can measure the `peaks` that 8-bit integers have to span.
    """

    architecture = "fast"
    halo, tile = 24, 680
    recipe = Recipe("handheld", crop=80, batch=6)

    def __init__(
        self,
        widths: Sequence[int] = (48, 80, 112),
        basis: int = 64,
        blocks: int = 1,
        leak: float = 0.1,
        expand: bool = False,
        peaks: dict[str, float] | None = None,
    ) -> None:
        super().__init__(locals())
        self.multiple = 2 ** len(widths)

        def stage(width: int, count: int) -> nn.Module:
            return nn.Sequential(*(Block(width, leak, expand) for _ in range(count)))

        self.squeeze = nn.Conv2d(lattice.RESIDUALS, 48, 1, bias=False)
        self.basis = nn.Conv2d(48, basis, 3, padding=1, bias=False)
        self.stem = nn.Conv2d(lattice.CHANNELS, widths[0], 1)
        self.responses = nn.Conv2d(basis, widths[0], 1, bias=False)
        self.entry = Entry()
        self.encoders = nn.ModuleList(stage(width, blocks) for width in widths[:-1])
        self.downs = nn.ModuleList(Down(fine, coarse) for fine, coarse in pairwise(widths))
        self.middle = stage(widths[-1], 2 * blocks)
        self.ups = nn.ModuleList(Up(coarse, fine) for fine, coarse in pairwise(widths))
        self.decoders = nn.ModuleList(stage(width, blocks) for width in widths[:-1])
        self.coefficients = Exit(widths[0], basis)
        self.mix = nn.Conv2d(basis, 12, 1, bias=False)
        self.direct = Exit(widths[0], 12)
        self.direct.weight.data *= 0.1

    @contextmanager
    def calibrating(self) -> Iterator[None]:
        with integers.measured_peaks(self) as peaks:
            yield
        self.config["peaks"] = None if self.config["leak"] else peaks

    def accelerated(self, device: torch.device) -> Model:
        if device.type == "cpu" and self.config["peaks"] and integers.is_supported():
            return integers.with_integers(self, self.config["peaks"])
        return self

    def inputs(self, cloud: Cloud, window: Window) -> tuple[np.ndarray, ...]:
        return lattice.build(cloud, window)

    def forward(self, features: Tensor, base: Tensor, scale: Tensor, activity: Tensor) -> Tensor:
        x = features.view(torch.bfloat16).permute(0, 3, 1, 2)
        if not torch.is_autocast_enabled(x.device.type):
            x = x.float()
        # Zero weights on the other channels cost less than copying the residuals out.
        squeeze = functional.pad(self.squeeze.weight, (0, 0, 0, 0, 0, lattice.CHANNELS - lattice.RESIDUALS))
        responses = self.basis(functional.conv2d(x, squeeze))
        x = self.entry(self.stem(x).add_(self.responses(responses)))
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(skips[-1])
        x = self.middle(x)
        for up, decoder in zip(self.ups[::-1], self.decoders[::-1], strict=True):
            x = decoder(up(x, skips.pop()))
        # The kernels give nothing on flat, clean colour, and the direct term is held to the same.
        detail = self.mix(self.coefficients(x).mul_(responses)) + self.direct(x) * activity.permute(0, 3, 1, 2)
        cells = base + (detail.permute(0, 2, 3, 1).unflatten(3, (3, 4)) * scale[..., None]).flatten(3)
        # As `pixel_shuffle` does, in a quarter of its time.
        colours = [colour.transpose(2, 3) for colour in cells.unflatten(3, (3, 2, 2)).unbind(3)]
        return torch.stack(colours, -1).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)

    def loss(self, batch: Batch, progress: float) -> Tensor:
        return log_mse(self(*batch.inputs), batch.truth, batch.camera_to_display, level_weight=2)
