"""Reconstructing a picture from any scattered samples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from burstfuse.core import limits
from burstfuse.core.errors import BurstError
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.fusion.models import ModelChoice, load_model
from burstfuse.models import tiling
from burstfuse.samples.cloud import Points
from burstfuse.samples.scattered import as_cloud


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
    if len(size) != 2 or min(size) < 1:
        raise BurstError(f"size: {size} is not a height and a width. Give two positive numbers.")
    limits.check_output_size("size", size)
    points, variance = _checked(samples if isinstance(samples, Samples) else Samples(*samples))
    cloud = as_cloud(points, NoiseModel.of(0, variance), (int(size[0]), int(size[1])))
    return tiling.render(load_model(model, device), cloud, Workers(threads))


def _checked(samples: Samples) -> tuple[Points, float]:
    """Points, and the variance of one whose weight is 1."""
    position, value = np.asarray(samples.position, np.float32), np.asarray(samples.value, np.float32)
    colour, variance = np.asarray(samples.colour), np.asarray(samples.variance, float)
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
    variance = np.maximum(np.broadcast_to(variance, count), (1e-4 * float(abs(value).mean())) ** 2 + 1e-24)
    typical = float(np.median(variance))
    x, y = np.ascontiguousarray(position.T)
    return Points(x, y, value, (typical / variance).astype(np.float32), colour.astype(np.uint8)), typical
