"""Reconstructing a picture from any scattered samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from burstfuse.core import limits
from burstfuse.core.arguments import as_numbers
from burstfuse.core.errors import BurstError, wrong_argument
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.fusion.models import ModelChoice, load_model
from burstfuse.fusion.options import Options
from burstfuse.models import tiling
from burstfuse.samples.cloud import Points
from burstfuse.samples.scattered import as_cloud

LEAST_NOISE = 1e-4  # of the mean value, about a 14-bit step: exact samples would get infinite weights


@dataclass(frozen=True, eq=False)
class Samples:
    """N measurements of a linear picture."""

    position: ArrayLike  # (N, 2) x and y in output pixels, whose centres are at whole numbers
    value: ArrayLike  # (N,)
    colour: ArrayLike  # (N,) 0 red, 1 green, 2 blue
    variance: ArrayLike  # (N,), or one for all: of each value's noise


def reconstruct(
    samples: Samples | tuple[ArrayLike, ArrayLike, ArrayLike, ArrayLike],
    size: tuple[int, int],
    *,
    model: ModelChoice = "fast",
    device: str = "auto",
    threads: int | None = None,
) -> np.ndarray:
    """The float32 (height, width, 3) picture of `size` = (height, width) that `samples` measured.

    `samples` may also be a plain tuple of position, value, colour and variance. The model expects at least one sample
    for every few pixels; where there is none within about 20 pixels, the picture is black.
    """
    options = Options(model=model, device=device, threads=threads)
    wanted = "a height and a width, as positive whole numbers"
    sides = as_numbers("size", size, wanted, shape=(2,))
    if not (np.isfinite(sides).all() and sides.min() >= 1):
        raise wrong_argument("size", size, wanted)
    height, width = map(int, sides)
    limits.check_output_size("size", (height, width), "Reconstruct it in parts.")
    if not (isinstance(samples, Samples) or (isinstance(samples, Sequence) and len(samples) == 4)):
        raise wrong_argument("samples", samples, "Samples(position, value, colour, variance)")
    points, variance = _checked(samples if isinstance(samples, Samples) else Samples(*samples))
    cloud = as_cloud(points, NoiseModel.of(0, variance), (height, width))
    return tiling.render(load_model(options.model, options.device), cloud, Workers(options.threads))


def _checked(samples: Samples) -> tuple[Points, float]:
    """Points, and the variance of one whose weight is 1."""
    position, value, colour, variance = (
        as_numbers(f"samples.{name}", array, "an array of numbers") for name, array in vars(samples).items()
    )
    position, value, variance = position.astype(np.float32), value.astype(np.float32), variance.astype(float)
    count = value.size
    if (
        not count
        or (position.shape, value.shape, colour.shape) != ((count, 2), (count,), (count,))
        or variance.shape not in ((), (count,))
    ):
        shapes = ", ".join(str(array.shape) for array in (position, value, colour, variance))
        raise BurstError(f"samples: the shapes are {shapes}. Give (N, 2), (N,), (N,) and (N,), with N above 0.")
    if not (np.isfinite(position).all() and np.isfinite(value).all() and (variance >= 0).all()):
        raise BurstError("samples: some are not finite, or have a negative variance. Leave those out.")
    if not np.isin(colour, (0, 1, 2)).all():
        raise BurstError("samples: a colour is not 0, 1 or 2. Give 0 for red, 1 for green and 2 for blue.")
    variance = np.maximum(np.broadcast_to(variance, count), (LEAST_NOISE * float(abs(value).mean())) ** 2 + 1e-24)
    typical = float(np.median(variance))
    x, y = np.ascontiguousarray(position.T)
    return Points(x, y, value, (typical / variance).astype(np.float32), colour.astype(np.uint8)), typical
