"""The plainest merge: demosaick each frame, then align and average."""

import numpy as np
import torch

from burstfuse.core.window import Window
from burstfuse.models.stack import Demosaicker, frames_of, quick_demosaick, views
from burstfuse.networks.base import Model
from burstfuse.samples.cloud import Cloud


class AlignedAverage(Model):
    architecture = "average"
    halo = 16

    def __init__(self) -> None:
        super().__init__({})

    def demosaicker(self) -> Demosaicker:
        return quick_demosaick

    def check(self, cloud: Cloud) -> None:
        frames_of(cloud)

    def render(self, cloud: Cloud, window: Window, device: torch.device, wanted: Window | None = None) -> np.ndarray:
        pictures, weights = views(cloud, window, exact=True, demosaick=self.demosaicker())
        return np.average(pictures, 0, weights + np.float32(1e-6))
