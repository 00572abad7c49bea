"""What a user can choose about a merge."""

import os
from dataclasses import dataclass

import numpy as np

from burstfuse.core.arguments import as_numbers, is_number, is_whole
from burstfuse.core.errors import wrong_argument
from burstfuse.fusion.models import ModelChoice

LARGEST_SCALE = 3
MOST_DENOISE = 2
MOST_SHARPEN = 2
MOST_THREADS = 1024
DEVICES = ("auto", "cpu", "cuda", "mps")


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
    sharpen: float | None = None
    lens_profile: bool | str = False

    def __post_init__(self) -> None:
        if not (is_number(self.scale) and 1 <= self.scale <= LARGEST_SCALE):
            raise wrong_argument("scale", self.scale, f"a number from 1 to {LARGEST_SCALE}")
        if not (is_number(self.denoise) and 0 <= self.denoise <= MOST_DENOISE):
            raise wrong_argument("denoise", self.denoise, f"a number from 0 to {MOST_DENOISE}")
        if self.sharpen is not None:
            if not (is_number(self.sharpen) and 0 <= self.sharpen <= MOST_SHARPEN):
                raise wrong_argument("sharpen", self.sharpen, f"a number from 0 to {MOST_SHARPEN}")
            object.__setattr__(self, "sharpen", float(self.sharpen))
        named = isinstance(self.lens_profile, str) and self.lens_profile.strip()
        if not (named or isinstance(self.lens_profile, bool | np.bool_)):
            raise wrong_argument("lens_profile", self.lens_profile, "True, False or the lens's name")
        if self.threads is not None and not (is_whole(self.threads) and 1 <= self.threads <= MOST_THREADS):
            raise wrong_argument("threads", self.threads, f"a whole number from 1 to {MOST_THREADS}")
        if self.reference is not None and not is_whole(self.reference):
            raise wrong_argument("reference", self.reference, "the frame's number, counted from 0")
        if not (isinstance(self.device, str) and self.device.partition(":")[0] in DEVICES):
            raise wrong_argument("device", self.device, f"one of {', '.join(DEVICES)}")
        if not (isinstance(self.ca, bool | np.bool_ | int) and self.ca in (False, True)):
            raise wrong_argument("ca", self.ca, "True or False")
        renders = callable(getattr(self.model, "render", None)) and not isinstance(self.model, type)
        if not (renders or isinstance(self.model, str | os.PathLike)):
            raise wrong_argument("model", self.model, "a model's name, a weights file, or an object with `render`")
        if self.crop is not None:
            box = as_numbers("crop", self.crop, "four whole numbers: X, Y, width and height", shape=(4,), whole=True)
            object.__setattr__(self, "crop", tuple(box.tolist()))
        object.__setattr__(self, "distortion", _distortion(self.distortion))


def _distortion(choice: bool | tuple[float, float]) -> bool | tuple[float, float]:
    if isinstance(choice, bool | np.bool_):
        return bool(choice)
    wanted = "two numbers, K1 and K2, or True or False"
    terms = as_numbers("distortion", choice, wanted, shape=(2,))
    if not np.isfinite(terms).all():
        raise wrong_argument("distortion", choice, wanted)
    return tuple(terms.tolist())
