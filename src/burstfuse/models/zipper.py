"""Taking the colour pattern's trace off edges between pure colours, which enlarging would show as a zipper.

At such an edge one colour cannot lend another its detail, so each varies along it with the places of its own samples.
That has a period of two photosites, and shows where the edge follows a row or a column.
"""

import cv2
import numpy as np

HALO = 8  # output pixels
# Each pair is where the smoothing begins, and where it applies in full.
PURE = 0.05, 0.1  # change of chromaticity in a photosite's width. Measured: photos lose 0.01 dB to it.
STRAIGHT = 0.85, 0.95  # share of that change's energy that lies along one axis: within 23 and 13 degrees of it


def without_zipper(rgb: np.ndarray, scale: float) -> np.ndarray:
    """(H, W, 3) `rgb`, with `scale` pixels for each photosite, averaged along such edges over the pattern's period."""
    light = np.maximum(cv2.GaussianBlur(rgb, (0, 0), 0.7 * scale), 0)
    total = cv2.transform(light, np.ones((3, 3)))
    chromaticity = light / (total + np.float32(0.1) * cv2.blur(total, (HALO + 1,) * 2) + np.float32(1e-12))
    across, down = (
        cv2.GaussianBlur(cv2.transform(slope * slope, np.ones((1, 3))), (0, 0), scale)
        for slope in (cv2.Sobel(chromaticity, -1, *order, scale=scale / 8) for order in ((1, 0), (0, 1)))
    )
    energy = across + down + np.float32(1e-12)
    pure = _ramp(np.sqrt(energy), PURE)
    if not pure.any():
        return rgb
    period = (scale + 0.5 - abs(np.arange(-2, 3))).clip(0, 1) / (2 * scale)  # a box of that width
    for share, taps in ((across, (np.ones(1), period)), (down, (period, np.ones(1)))):
        rgb = rgb + (pure * _ramp(share / energy, STRAIGHT))[..., None] * (cv2.sepFilter2D(rgb, -1, *taps) - rgb)
    return rgb


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return ((values - ends[0]) / (ends[1] - ends[0])).clip(0, 1)
