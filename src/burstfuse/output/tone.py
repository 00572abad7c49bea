"""The tone curve, and the local tone mapping that fits a wider range under it."""

import cv2
import numpy as np

MID_GREY = 0.18  # the curve leaves it where it is
# Fitted to the JPEGs in raws of Canon, Nikon and Sony cameras.
CONTRAST = 1.6  # the curve's power below its shoulder
TOE = 0.007  # below this light it is a straight line, so that shadows are not crushed
USUAL_GAIN = 2  # a camera's exposure before the curve, and so the light that it shows as white

DARKEST, LEVELS = -10, 24  # the grid's levels of brightness: a stop apart, from this many stops below 1
GRID = 12  # its cells along the shorter side
SMOOTHING = np.array([0.25, 0.5, 0.25])  # across its cells
EMPTY_WEIGHT = 0.01  # a brightness that fills less than this share of a cell is its own surroundings
KNEE = 1.0  # stops over which the compression sets in
LEAST_SLOPE = 0.3  # of the compression; flatter highlights look grey


def curve(light: np.ndarray, white: float) -> np.ndarray:
    """Linear light to linear display: a sigmoid that keeps black and mid-grey, and reaches 1 at `white`."""
    grey, top, powered = (x * (x + TOE) ** (CONTRAST - 1) for x in (MID_GREY, white, np.clip(light, 0, white)))
    half = grey * top * (1 - MID_GREY) / (MID_GREY * top - grey)
    return powered * (top + half) / (top * (powered + half))


def compression(stops: np.ndarray, peak: float, white: float) -> np.ndarray:
    """The gain for surroundings of so many `stops` that brings `peak` down to `white`, and leaves the mid-tones."""
    pivot = np.log2(MID_GREY) + KNEE
    slope = max((np.log2(white) - pivot) / (np.log2(peak) - pivot), LEAST_SLOPE)
    over = np.maximum(stops - pivot, 0) + np.maximum(KNEE - abs(stops - pivot), 0) ** 2 / (4 * KNEE)
    return 2 ** ((slope - 1) * over)


def surroundings(luminance: np.ndarray) -> np.ndarray:
    """A bilateral grid (Chen, Paris and Durand, 2007) of a small picture, in stops: (LEVELS, rows, columns).

    For each place and brightness it holds the mean of what is near in both. A gain that follows it keeps the contrast
    within a surface, and does not spread across an edge as a halo.
    """
    stops = np.log2(luminance.clip(2.0**DARKEST, 2.0 ** (DARKEST + LEVELS - 1)))
    shape = [max(round(n * GRID / min(stops.shape)), 1) for n in stops.shape[::-1]]
    levels = DARKEST + np.arange(LEVELS, dtype=float)

    def pooled(plane: np.ndarray) -> np.ndarray:
        return cv2.sepFilter2D(cv2.resize(plane, shape, interpolation=cv2.INTER_AREA), -1, SMOOTHING, SMOOTHING)

    near = [np.exp(-((stops - level) ** 2) / 2) for level in levels]
    offsets = [pooled(w * (stops - level)) / (pooled(w) + EMPTY_WEIGHT) for w, level in zip(near, levels, strict=True)]
    return levels[:, None, None] + offsets
