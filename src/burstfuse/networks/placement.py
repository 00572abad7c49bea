"""Merging on a GPU, which may turn out to be unusable or full."""

from copy import deepcopy
from threading import Lock

import numpy as np
import torch

from burstfuse.core.errors import BurstError
from burstfuse.core.window import Window
from burstfuse.networks.base import Network
from burstfuse.samples.cloud import Cloud


class OnGpu:
    """A renderer for one merge. If the GPU was only `optional`, the processor takes over when it fails."""

    def __init__(self, network: Network, device: torch.device, *, optional: bool) -> None:
        self.network, self.device, self.optional = network, device, optional
        self.tile, self.interpolates = network.tile, network.interpolates
        self.notes: list[str] = []
        self._copy: Network | None = None
        self._lock = Lock()

    def render(self, cloud: Cloud, window: Window) -> np.ndarray:
        if not self.notes:
            try:
                with self._lock:
                    self._copy = self._copy or deepcopy(self.network).to(self.device)
                return self._copy.render(cloud, window)
            except (RuntimeError, AssertionError) as error:  # the second from a PyTorch that was built without it
                failure = f"Device {self.device.type} failed ({str(error).partition(chr(10))[0]})"
                if not self.optional:
                    raise BurstError(f"{failure}. Use --device cpu.") from error
                self.notes = [f"{failure}, so the processor did the work."]
        return self.network.render(cloud, window)
