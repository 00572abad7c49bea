"""What BPN and the KPN family share: a stack of frames in, and a share of the result from each frame out."""

import numpy as np
import torch
from torch import Tensor

from burstfuse.core.errors import BurstError
from burstfuse.core.window import Window
from burstfuse.models.stack import Demosaicker, frames_of, quick_demosaick, slots
from burstfuse.networks.base import Network, Recipe
from burstfuse.networks.encoding import conditioned, noise_sigma
from burstfuse.samples.cloud import Cloud


class FrameFilter(Network):
    """Its configuration has `frames`, `colour` and `condition` (see `encoding.conditioned`)."""

    halo, tile, multiple = 32, 192, 2
    # Adam at 1e-4, divided by the root of 10 at 500k and at 560k steps.
    recipe = Recipe("kpn_grey", 128, 24, "adam", 1e-4, ((5 / 7, 10**-0.5), (0.8, 0.1)))

    def __init__(self, noise_maps: int) -> None:
        super().__init__()
        config = self.config
        self.frames, self.channels = config["frames"], 3 if config["colour"] else 1
        self.noise_maps = 0 if config["condition"] else noise_maps
        self.input_width = (self.frames + self.noise_maps) * self.channels

    def demosaicker(self) -> Demosaicker:
        return quick_demosaick

    def inputs(self, cloud: Cloud, window: Window) -> tuple[np.ndarray, ...]:
        counts = frames_of(cloud)[0].counts[::64, ::8]
        if self.channels == 1 and (counts.shape[2] == 1 or (counts != counts[..., :1]).any()):
            raise BurstError(
                "These weights were trained on grey bursts, and this one is in colour. Use a colour model."
            )
        frames, noise = slots(cloud, window, self.frames, self.demosaicker())
        return frames[:, : self.channels], noise[:, : self.channels]

    def encoder_input(self, frames: Tensor, noise: Tensor) -> Tensor:
        if self.config["condition"]:
            return conditioned(frames, noise)
        return torch.cat([frames, noise_sigma(frames[:, : self.noise_maps], noise)], 1).flatten(1, 2)

    def shares(self, frames: Tensor, noise: Tensor, apart: bool) -> Tensor:
        """(B, T, C, H, W), which sums over T to the result. Unless `apart`, T may be summed over already."""
        raise NotImplementedError

    def forward(self, frames: Tensor, noise: Tensor) -> Tensor:
        return self.shares(frames, noise, False).sum(1).expand(-1, 3, -1, -1)
