"""What every model offers to the merge, the trainer and the evaluator."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from threading import Lock
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from burstfuse.core.window import Window
from burstfuse.samples.cloud import Cloud

_GPU = Lock()


@dataclass(frozen=True)
class Recipe:
    """How a model is trained."""

    protocol: str  # a key of `training.protocols.PROTOCOLS`
    crop: int
    batch: int
    optimiser: Literal["adam", "muon"] = "muon"
    learning_rate: float = 1.6e-3
    # Pairs of (share of the run, factor on the learning rate from then on). Without any, it decays linearly.
    drops: tuple[tuple[float, float], ...] = ()


class Batch(NamedTuple):
    inputs: list[Tensor]  # `Model.inputs` of each example, stacked
    truth: Tensor  # (B, 3, H, W) linear camera RGB
    camera_to_display: Tensor  # (B, 3, 3): to the linear RGB in which the protocol scores

    @property
    def tensors(self) -> list[Tensor]:
        return [*self.inputs, self.truth, self.camera_to_display]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch([change(x) for x in self.inputs], change(self.truth), change(self.camera_to_display))


class Model(nn.Module):
    """Turns a window of a cloud of samples into pixels."""

    architecture: ClassVar[str]  # its name in weights files
    multiple = 1  # a window's corner and sides are multiples of this
    halo = 0  # pixels of context that a tile needs on each side
    tile = 512  # largest side of a tile, halo aside
    recipe: Recipe

    def __init__(self, arguments: dict[str, Any]) -> None:
        """`arguments` are the `locals()` of a subclass's constructor, kept so that it can be called again."""
        super().__init__()
        self.config = json.loads(json.dumps({k: v for k, v in arguments.items() if k not in ("self", "__class__")}))

    def check(self, cloud: Cloud) -> None:
        """Raise a BurstError if this model cannot take `cloud`."""

    @contextmanager
    def calibrating(self) -> Iterator[None]:
        """From the bursts rendered within, which should be typical, measure what `accelerated` needs to know."""
        yield

    def accelerated(self, device: torch.device) -> "Model":
        """This model, or a faster copy for `device` that renders nearly the same and cannot be trained."""
        return self

    def inputs(self, cloud: Cloud, window: Window) -> tuple[np.ndarray, ...]:
        """The arguments of `forward`, without their batch axis. `render` expects (B, 3, H, W) of it."""
        raise NotImplementedError

    def loss(self, batch: Batch, progress: float) -> Tensor:
        """`progress` runs from 0 to 1 over a model's first run, and stays at 1 in later ones."""
        raise NotImplementedError

    def render(self, cloud: Cloud, window: Window, device: torch.device, wanted: Window | None = None) -> np.ndarray:
        """(H, W, 3) float32 linear RGB. Only the part `wanted`, if given, has to be right."""
        arrays = self.inputs(cloud, window)
        with inference(device):
            rgb = self(*(torch.from_numpy(array)[None].to(device) for array in arrays))
            return rgb[0].permute(1, 2, 0).float().cpu().numpy()


@contextmanager
def inference(device: torch.device) -> Iterator[None]:
    """Threads take turns on a GPU: it has one memory for all of them, and Apple's is not safe to share."""
    with nullcontext() if device.type == "cpu" else _GPU, torch.inference_mode(), mixed_precision(device):
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """While our own threads fill the cores, PyTorch's would only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware computes in it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and uses_avx512() and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def uses_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512"
