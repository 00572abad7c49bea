"""Less denoising, as grain in brightness alone. Telling a model of less noise would leave colour speckle."""

import cv2
import numpy as np

from burstfuse.core.window import Window
from burstfuse.models.splat import empty_lattice, splat
from burstfuse.samples.cloud import Cloud

HALO = 8  # pixels around a place whose colour can stand in for its own


def with_grain(rgb: np.ndarray, cloud: Cloud, window: Window, amount: float) -> np.ndarray:
    """Give back `amount` of what the samples say beyond the (H, W, 3) `rgb` of `window`, without changing its hue."""
    lattice = empty_lattice(window, 1)
    for source in cloud.sources:
        splat(lattice, source.points(window), 1)
    sums = lattice[:, 1:-2, 1:-2]
    total, weight = sums[..., 0].transpose(1, 2, 0), sums[..., 1].transpose(1, 2, 0)
    # Where the picture is darker than its noise it has no hue of its own; that of its surroundings stands in.
    around = cv2.blur(np.maximum(rgb, 0), (2 * HALO - 1,) * 2) + np.float32(1e-12)
    chromaticity = np.maximum(rgb, 0) + 0.05 * around
    chromaticity /= chromaticity.sum(2, keepdims=True)
    change = ((total - weight * rgb) * chromaticity).sum(2) / ((weight * chromaticity * chromaticity).sum(2) + 0.05)
    return rgb + amount * change[..., None] * chromaticity
