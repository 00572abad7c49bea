"""Simulated examples, stacked into batches by worker processes."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from burstfuse.models.base import Batch, Model
from burstfuse.training.camera import Example
from burstfuse.training.protocols import PROTOCOLS


def collate(model: Model, examples: list[Example]) -> Batch:
    def stacked(arrays: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(arrays))

    inputs = [model.inputs(example.cloud, example.cloud.window) for example in examples]
    return Batch(
        [stacked(arrays) for arrays in zip(*inputs, strict=True)],
        stacked([example.truth.astype(np.float32) for example in examples]).permute(0, 3, 1, 2),
        stacked([example.camera_to_display.astype(np.float32) for example in examples]),
    )


class _Steps(Dataset[Batch]):
    """A step's batch depends on the seed and the step alone, so a resumed run sees what it would have seen."""

    def __init__(self, model: Model, photos: list[np.ndarray], seed: Sequence[int]) -> None:
        with torch.device("meta"):  # workers need the model's inputs, not its weights
            self.model = type(model)(**model.config)
        self.recipe, self.photos, self.seed = model.recipe, photos, seed

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([*self.seed, step])
        simulate = PROTOCOLS[self.recipe.protocol]
        return collate(self.model, [simulate(self.photos, self.recipe.crop, rng) for _ in range(self.recipe.batch)])


def batches(model: Model, photos: list[np.ndarray], seed: Sequence[int], first: int, workers: int) -> Iterator[Batch]:
    """Endless batches from step `first` on. With no workers they are made in this process."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork
    try:
        yield from DataLoader(_Steps(model, photos, seed), None, sampler=range(first, 2**31), num_workers=workers)
    finally:
        cv2.setNumThreads(threads)
