"""A frame's rows, or its columns, as means over short stretches: what stripes and focus lines are found in."""

import cv2
import numpy as np

from burstfuse.guides.exposure import Exposure
from burstfuse.refine.cells import cell_means, cell_side, samples_in

ROWS, COLUMNS = 0, 1  # the axis along which lines are counted
MOST_STRIPS = 24
LEAST_STRETCH = 24  # pixels of a line in one strip: short enough to find flat places, long enough to quiet the noise
LEAST_LINES = 96  # in a picture less high or wide, nothing runs far enough to be told from the scene
NEARBY = 15  # lines over which the scene's texture is judged


def stretch(exposure: Exposure, axis: int) -> int:
    return cell_side(exposure, max(exposure.frame.header.size[1 - axis] // MOST_STRIPS, LEAST_STRETCH))


def profiles(exposure: Exposure, axis: int, start: int = 0) -> np.ndarray:
    """(lines, strips, 3), as `cell_means`. The strips cross the lines, the first one `start` pixels along them."""
    if axis == ROWS:
        return cell_means(exposure, (1, stretch(exposure, axis)), (0, start))
    return np.ascontiguousarray(cell_means(exposure, (stretch(exposure, axis), 1), (start, 0)).transpose(1, 0, 2))


def profile_noise(exposure: Exposure, axis: int, green: np.ndarray) -> np.ndarray:
    """The variance of (lines, strips) green profiles."""
    level = nearby(np.where(np.isfinite(green), green, np.float32(exposure.ceiling)))
    return exposure.noise.variance(level, 1) / samples_in(exposure, stretch(exposure, axis))[1]


def nearby(values: np.ndarray, lines: int = NEARBY) -> np.ndarray:
    """The mean of (lines, strips) `values` across so many `lines`."""
    # Not a box filter, whose running sums lose small values that follow large ones.
    return cv2.sepFilter2D(values, -1, np.ones(1), np.full(lines, 1 / lines))


def step(values: np.ndarray, reach: int) -> np.ndarray:
    """For each line: the one `reach` after it, less the one `reach` before it."""
    padded = cv2.copyMakeBorder(values, reach, reach, 0, 0, cv2.BORDER_REPLICATE)
    return padded[2 * reach :] - padded[: -2 * reach]
