"""Bringing any sensor data into 16-bit counts with one black and one white level."""

import numpy as np
from numpy.typing import ArrayLike

from burstfuse.core import cfa
from burstfuse.core.frame import Levels

FILLED = 65532  # counts that data of another type is spread over, leaving room to round the black level up
LOWEST = -4  # times the range: what lies further below black is no noise, and would waste the counts
FINEST = 256  # a dark frame is stretched by at most this
SATURATED_TIES = 8  # measured floats hardly ever tie, so this many at the very top have been clipped


def to_levels(data: np.ndarray, black: ArrayLike, white: ArrayLike, limit: float = 1.0) -> Levels:
    """From (H, W, P) numbers of any type. `black` and `white` broadcast against them.

    `limit` is the share of the range at which the sensor saturates. Raises ValueError for impossible levels.
    """
    black, white = np.asarray(black, float), np.asarray(white, float)
    if not (np.isfinite(black).all() and np.isfinite(white).all() and white.min() > black.max()):
        raise ValueError(f"the white level, {white.min():g}, is not above the black level, {black.max():g}")
    whole = data.dtype.kind in "iu"
    if data.dtype in (np.uint8, np.uint16) and np.ptp(black) == 0 == np.ptp(white) and black.min() >= 0:
        low, high = float(black.min()), float(white.min())
        clip = int(np.clip(round(low + limit * (high - low)), low + 1, 65535))
        return Levels(np.ascontiguousarray(data, np.uint16).clip(0, clip), low, high, clip)
    span = (white - black.max()).astype(np.float32)
    values = (data.astype(np.float32) - black.astype(np.float32)) / span
    if not np.isfinite(values).all():
        raise ValueError("some samples are not finite numbers")
    bottom, top = float(np.clip(values.min(), LOWEST, 0)), float(np.clip(values.max(), limit / FINEST, limit))
    # Fill the 16 bits with what is there. If nothing is saturated, `clip` then lies beyond them.
    unit = FILLED / (top - bottom)
    if whole and unit > span.max():
        unit = unit // span.max() * float(span.max())  # a whole number of counts a level, so that none is rounded
    zero = float(np.ceil(-bottom * unit))
    clip = round(zero + limit * unit)
    counts = (values * np.float32(unit) + np.float32(zero + 0.5)).clip(0, clip).astype(np.uint16, order="C")
    return Levels(counts, zero, zero + unit, clip, max(unit / float(span.max()), 1.0) if whole else 1.0)


def float_ceiling(data: np.ndarray, black: float, white: float) -> float:
    """Where floats saturate, as a share of the range: they may go past their white level on purpose."""
    top = data.max()
    share = (float(top) - black) / (white - black)
    if not share > 1:
        return 1.0
    return share if np.count_nonzero(data == top) >= SATURATED_TIES else 2 * share  # well clear of every sample


def black_image(pattern: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A repeating (rows, columns, P) pattern of black levels, in a shape that broadcasts over the frame."""
    return pattern[:1, :1] if np.ptp(pattern, axis=(0, 1)).max() == 0 else cfa.tiled(pattern.astype(np.float32), size)


def as_full_colour(levels: Levels) -> Levels:
    """A monochrome sensor's one plane as three."""
    return Levels(levels.counts.repeat(3, 2), levels.black, levels.white, levels.clip, levels.step)
