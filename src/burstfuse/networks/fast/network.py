"""The fast model: a U-Net that mixes basis kernels over the lattice."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from statistics import fmean

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from burstfuse.core.window import Window
from burstfuse.models import lattice
from burstfuse.models.fast import HALO, TILE
from burstfuse.models.fidelity import held_to_samples
from burstfuse.networks.base import Network, Recipe
from burstfuse.networks.fast.layers import Block, Down, Entry, Exit, Up
from burstfuse.samples.cloud import Cloud

# The range of a layer's output over its root mean square, by the layer's name; the rest are like `second`. Measured:
# narrower ones cut too much off, and wider ones round too coarsely.
RANGES = {"second": 10, "rectify": 20, "squeeze": 16, "basis": 16}


class Fast(Network):
    """Each pixel's continuous kernel (as in CKN) is a mix of a few basis kernels (as in BPN).

    `blocks` counts the U-Net's residual blocks at each level, on the way down and again on the way up.
    Each has two 3 x 3 convolutions or, with `expand`, one to twice the width and a 1 x 1 convolution back.
    `leak` is their slope below zero. With none, training measures the layers' `activation_ranges`,
    and the network is exported in 8 bits.
    """

    architecture = "fast"
    halo, tile, interpolates = HALO, TILE, True
    recipe = Recipe("handheld", crop=80, batch=6)

    def __init__(
        self,
        widths: Sequence[int] = (48, 80, 112),
        basis: int = 64,
        blocks: int = 1,
        leak: float = 0.1,
        expand: bool = False,
        activation_ranges: dict[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.multiple = 2 ** len(widths)

        def stage(width: int, count: int) -> nn.Module:
            return nn.Sequential(*(Block(width, leak, expand) for _ in range(count)))

        self.squeeze = nn.Conv2d(lattice.RESIDUALS, 48, 1, bias=False)
        self.basis = nn.Conv2d(48, basis, 3, padding=1, bias=False)
        self.stem = nn.Conv2d(lattice.CHANNELS, widths[0], 1)
        self.responses = Exit(basis, widths[0], bias=False)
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
        powers: dict[str, list[float]] = defaultdict(list)

        def note(name: str, layer: nn.Module, inputs: object, output: Tensor) -> None:
            powers[name].append(output.float().square().mean().item() + 1e-8)

        with ExitStack() as hooks:
            for name, layer in self.named_modules():
                if isinstance(layer, Entry | Block | Down | Up) or name.rpartition(".")[2] in RANGES:
                    hooks.enter_context(layer.register_forward_hook(partial(note, name)))
            yield
        ranges = {
            name: RANGES.get(name.rpartition(".")[2], RANGES["second"]) * fmean(powers[name]) ** 0.5 for name in powers
        }
        self.config["activation_ranges"] = None if self.config["leak"] else ranges

    def inputs(self, cloud: Cloud, window: Window) -> tuple[np.ndarray, ...]:
        return lattice.build(cloud, window)

    def amended(self, rgb: np.ndarray, cloud: Cloud, window: Window) -> np.ndarray:
        return held_to_samples(rgb, cloud, window)

    def forward(self, *inputs: Tensor) -> Tensor:
        """From a batch of `lattice.Lattice`s."""
        return functional.pixel_shuffle(self.cells(*(x.permute(0, 3, 1, 2) for x in inputs)), 2)

    def cells(self, features: Tensor, base: Tensor, scale: Tensor, activity: Tensor) -> Tensor:
        """The same with channels first, to the 12 values of each cell. This is what `export` traces."""
        responses = self.basis(self.squeeze(features.narrow(1, 0, lattice.RESIDUALS)))
        x = self.entry(self.stem(features).add_(self.responses(responses)))
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(skips[-1])
        x = self.middle(x)
        for up, decoder in zip(reversed(self.ups), reversed(self.decoders), strict=True):
            x = decoder(up(x, skips.pop()))
        # The kernels give nothing on flat, clean colour, and the direct term is held to the same.
        detail = self.mix(self.coefficients(x) * responses) + self.direct(x) * activity
        return base + detail * scale
