"""Simulated examples, stacked into batches by worker processes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from burstfuse.networks.base import Batch, Network
from burstfuse.simulate.camera import Example
from burstfuse.simulate.mismatches import Mismatches

Simulate = Callable[[int, np.random.Generator], Example | Mismatches]  # from a side in pixels
KEPT = 1536  # examples that wait to be used again


def collate(model: Network, examples: Sequence[Example | Mismatches]) -> Batch:
    def stacked(rows: Iterable[Sequence[np.ndarray]]) -> list[Tensor]:
        return [torch.from_numpy(np.stack(arrays)) for arrays in zip(*rows, strict=True)]

    def arrays(example: Example | Mismatches) -> tuple[Sequence[np.ndarray], Sequence[np.ndarray]]:
        if isinstance(example, Mismatches):
            return example[:1], example[1:]
        targets = example.truth.transpose(2, 0, 1), example.camera_to_display
        return model.inputs(example.cloud, example.cloud.window), [target.astype(np.float32) for target in targets]

    return Batch(*map(stacked, zip(*map(arrays, examples), strict=True)))


class _Steps(Dataset[Batch]):
    """A step's batch depends on the seed and the step alone, so a resumed run sees what it would have seen."""

    def __init__(self, model: Network, simulate: Simulate, seed: Sequence[int]) -> None:
        with torch.device("meta"):  # workers need the model's inputs, not its weights
            self.model = type(model)(**model.config)
        self.recipe, self.simulate, self.seed = model.recipe, simulate, seed

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([*self.seed, step])
        return collate(self.model, [self.simulate(self.recipe.crop, rng) for _ in range(self.recipe.batch)])


def batches(
    model: Network, simulate: Simulate, seed: Sequence[int], first: int, workers: int, device: torch.device
) -> Iterator[Batch]:
    """Endless batches from step `first` on. With no workers they are made in this process."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork
    try:
        steps, pinned = _Steps(model, simulate, seed), device.type == "cuda"
        for batch in DataLoader(steps, None, sampler=range(first, 2**31), num_workers=workers, pin_memory=pinned):
            yield batch.map(lambda x: x.to(device, non_blocking=pinned))
    finally:
        cv2.setNumThreads(threads)


def reused(stream: Iterator[Batch], times: int) -> Iterator[Batch]:
    """Batches `times` as large, drawn from the latest of `stream`: a GPU learns faster than cores can simulate."""
    pool = None
    for number, fresh in enumerate(stream):
        size = fresh.size
        kept = max(KEPT // size, 1)
        pool = pool or fresh.map(lambda x: x.new_empty(max(KEPT, len(x)), *x.shape[1:]))
        for store, new in zip(pool.tensors, fresh.tensors, strict=True):
            store.narrow(0, number % kept * size, size).copy_(new)
        chosen = torch.randint(min(number + 1, kept) * size, (times * size,), device=fresh.device)
        yield pool.map(partial(torch.index_select, dim=0, index=chosen))
