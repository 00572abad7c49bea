"""Steps of the optimisers. On an NVIDIA GPU they are recorded and replayed, because Python is slower than it."""

import torch
from torch import Tensor, nn

from burstfuse.networks.base import Batch
from burstfuse.networks.devices import mixed_precision

RENEWAL = 1.4  # a recording lasts until the steps taken have grown by this factor


class Steps:
    def __init__(self, objective: nn.Module, optimisers: list[torch.optim.Optimizer]) -> None:
        self.objective, self.optimisers = objective, optimisers

    def take(self, batch: Batch, progress: float) -> Tensor:
        """Returns the loss."""
        self.objective.zero_grad()
        with mixed_precision(batch.device):
            loss = self.objective(batch, progress)
        loss.backward()
        nn.utils.clip_grad_norm_(self.objective.parameters(), 1.0, foreach=True)
        for parameter in self.objective.parameters():
            if parameter.grad is not None:
                parameter.grad.nan_to_num_(0)  # one overflow must not end a long run
        for optimiser in self.optimisers:
            optimiser.step()
        return loss.detach()


class RecordedSteps(Steps):
    """The same through a CUDA graph. That fixes `progress`, on which losses depend early on, so it is renewed."""

    def __init__(self, objective: nn.Module, optimisers: list[torch.optim.Optimizer]) -> None:
        super().__init__(objective, optimisers)
        self.graph: torch.cuda.CUDAGraph | None = None
        self.done = torch.cuda.Event(blocking=True)  # waiting for it leaves the core to the simulators
        self.taken, self.renew_at = 0, 0.0

    def take(self, batch: Batch, progress: float) -> Tensor:
        self.done.synchronize()
        self.taken += 1
        if self.graph is None or self.taken >= self.renew_at:
            return self._record(batch, progress)
        for recorded, new in zip(self.batch.tensors, batch.tensors, strict=True):
            recorded.copy_(new)
        self.graph.replay()
        self.done.record()
        return self.loss.clone()

    def _record(self, batch: Batch, progress: float) -> Tensor:
        """Takes the step in the ordinary way first: choosing algorithms and making state cannot be recorded."""
        self.graph = None
        loss = super().take(batch, progress)
        self.batch, self.graph = batch, torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
            self.loss = super().take(batch, progress)
        self.renew_at = RENEWAL * self.taken + 20
        return loss
