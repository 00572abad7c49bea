"""The noise that a merge leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from burstfuse.core.noise import NoiseModel
from burstfuse.core.window import Window


@dataclass(frozen=True, eq=False)
class Residual:
    """The noise of the frames' weighted mean. A model leaves less than that, but knows fine detail no better."""

    noise: NoiseModel  # where every frame counts
    excess: np.ndarray  # (rows, columns) float32 over the picture: the variance there, over that of `noise`

    @classmethod
    def of(cls, noise: NoiseModel, lights: Sequence[float], coverage: np.ndarray, shading: np.ndarray) -> "Residual":
        """From the reference's `noise`, each frame's exposure over it, and two maps over the picture.

        `coverage` is how many frames fed each place, and `shading` the gain that it got afterwards.
        """
        mean = NoiseModel.of(noise.shot / np.sum(lights), noise.read / np.square(lights).sum())
        excess = len(lights) / np.maximum(coverage, 1) * cv2.resize(shading, coverage.shape[::-1])
        return cls(mean, excess.astype(np.float32))


def spread(coarse: np.ndarray, size: tuple[int, int], window: Window) -> np.ndarray:
    """A `window` of a (rows, columns) map that is stretched over a picture of `size`."""
    down, across = np.divide(coarse.shape, size)
    top, left = (window.top + 0.5) * down - 0.5, (window.left + 0.5) * across - 0.5
    return cv2.warpAffine(
        coarse,
        np.array([[across, 0, left], [0, down, top]]),
        (window.width, window.height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
