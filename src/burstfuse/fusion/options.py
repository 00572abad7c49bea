"""What a user can choose about a merge."""

import math
from dataclasses import dataclass
from numbers import Integral

from burstfuse.core.errors import BurstError
from burstfuse.fusion.models import ModelChoice

LARGEST_SCALE = 3


@dataclass(frozen=True)
class Options:
    """See `burstfuse.merge`."""

    reference: int | None = None
    model: ModelChoice = "fast"
    device: str = "auto"
    scale: float = 1.0
    denoise: float = 1.0
    crop: tuple[int, int, int, int] | None = None
    ca: bool = True
    distortion: bool | tuple[float, float] = True
    threads: int | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.scale <= LARGEST_SCALE:
            raise BurstError(f"Scale {self.scale} is out of range. Give a number from 1 to {LARGEST_SCALE}.")
        if not 0 <= self.denoise <= 2:
            raise BurstError(f"Denoise {self.denoise} is out of range. Give a number from 0 to 2.")
        if self.threads is not None and not 1 <= self.threads <= 1024:
            raise BurstError(f"Threads {self.threads} is out of range. Give a number from 1 to 1024.")
        if self.crop is not None and not (len(self.crop) == 4 and all(isinstance(n, Integral) for n in self.crop)):
            raise BurstError(f"Crop {self.crop} is not four whole numbers. Give X, Y, width and height.")
        terms = self.distortion
        if not isinstance(terms, bool) and not (len(terms) == 2 and all(map(math.isfinite, terms))):
            raise BurstError(f"Distortion {terms} is not two numbers. Give K1 and K2.")
