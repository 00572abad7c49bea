"""Sharing the cores between the network and the simulators."""

import os

import torch

from burstfuse.core.parallel import default_threads


def share_cores(threads: int | None, device: torch.device) -> int:
    """Give PyTorch its threads, and return how many processes are left to simulate bursts."""
    cores = threads or max(default_threads() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    simulators = (cores + 2) // 4 if device.type == "cpu" else cores - 1
    torch.set_num_threads(cores - simulators)
    return simulators
