"""What every network offers to the merge, the trainer and the evaluator."""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from burstfuse.core.window import Window
from burstfuse.models.renderer import with_context
from burstfuse.networks.devices import inference
from burstfuse.samples.cloud import Cloud


@dataclass(frozen=True)
class Recipe:
    """How a model is trained."""

    protocol: str  # a key of `simulate.protocols.PROTOCOLS`
    crop: int
    batch: int
    optimiser: Literal["adam", "muon"] = "muon"
    learning_rate: float = 1.6e-3
    # Pairs of (share of the run, factor on the learning rate from then on). Without any, it decays linearly.
    drops: tuple[tuple[float, float], ...] = ()


class Batch(NamedTuple):
    inputs: list[Tensor]  # the arguments of the network
    # What its loss needs. For a network that renders, that is the truth as (B, 3, H, W) linear camera RGB, and
    # (B, 3, 3) matrices from there to the linear RGB in which the protocol scores.
    targets: list[Tensor]

    @property
    def tensors(self) -> list[Tensor]:
        return [*self.inputs, *self.targets]

    @property
    def size(self) -> int:
        return len(self.inputs[0])

    @property
    def device(self) -> torch.device:
        return self.inputs[0].device

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch([change(x) for x in self.inputs], [change(x) for x in self.targets])


class Network(nn.Module):
    """A renderer that can be trained. Its constructor takes only what JSON can hold."""

    architecture: ClassVar[str]  # its name in weights files
    multiple = 1  # the corner and sides of a window that `forward` sees are multiples of this
    halo = 0  # pixels of context that a window needs on each side
    tile = 512  # largest side of a tile, halo aside
    interpolates = False  # see `Renderer`
    recipe: Recipe
    config: dict[str, Any]  # its constructor's arguments, kept so that it can be called again

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        network = super().__new__(cls)
        bound = inspect.signature(cls.__init__).bind_partial(network, *arguments, **options)
        bound.apply_defaults()
        network.config = json.loads(json.dumps(dict(list(bound.arguments.items())[1:])))
        return network

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @contextmanager
    def calibrating(self) -> Iterator[None]:
        """From the bursts rendered within, which should be typical, measure what quantising needs to know."""
        yield

    def inputs(self, cloud: Cloud, window: Window) -> tuple[np.ndarray, ...]:
        """The arguments of `forward`, without their batch axis. `render` expects (B, 3, H, W) of it."""
        raise NotImplementedError

    def render(self, cloud: Cloud, window: Window) -> np.ndarray:
        context = with_context(window, cloud, self.halo, self.multiple)
        arrays = self.inputs(cloud, context)
        with inference(self.device):
            rgb = self(*(torch.from_numpy(array)[None].to(self.device) for array in arrays))
            pixels = rgb[0].permute(1, 2, 0).float().cpu().numpy()
        return self.amended(pixels, cloud, context)[window.within(context)]

    def amended(self, rgb: np.ndarray, cloud: Cloud, window: Window) -> np.ndarray:
        """A last step on what `forward` gave, which is not trained."""
        return rgb
