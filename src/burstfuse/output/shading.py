"""Undoing the lens's shading."""

import cv2
import numpy as np

from burstfuse.core.lens import MOST_GAIN, Lens
from burstfuse.samples.geometry import Geometry

SHADING_GRID = 384  # points along each side, at most


def correct_shading(rgb: np.ndarray, shading: np.ndarray) -> None:
    """In place. It comes after the merge, where it leaves the noise model true."""
    if (shading != 1).any():
        for colour in range(3):
            rgb[..., colour] *= cv2.resize(shading[..., colour], rgb.shape[1::-1])


def shading_gains(lens: Lens, geometry: Geometry) -> np.ndarray:
    """A small (rows, columns, 3) picture of the gains over the output."""
    if not lens.shading:
        return np.ones((1, 1, 3), np.float32)
    corrected, sensor = geometry.sources((min(geometry.size[0], SHADING_GRID), min(geometry.size[1], SHADING_GRID)))
    gains = [entry.gain(corrected if entry.after_warp else sensor) for entry in lens.shading]
    return np.prod(gains, 0).clip(1 / MOST_GAIN, MOST_GAIN).astype(np.float32)
