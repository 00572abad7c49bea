"""The light: a gain for each colour that brings a frame to the reference, smooth along rows and quick down them.

It is built from coarse to fine out of linear B-splines, after Lee, Wolberg and Shin (1997). Each level is shrunk
by how little more it holds than noise would give it, so a level that the light does not need adds nothing.
"""

from functools import lru_cache
from itertools import product

import cv2
import numpy as np

from burstfuse.guides.exposure import Exposure
from burstfuse.refine.comparison import Comparison
from burstfuse.refine.estimates import shrunk
from burstfuse.samples.readout import KNOTS

ROW_KNOTS = 1, 5, 17, 65, 129  # down the frame, at each level; no more than one for two rows of cells is used
ROUNDS = 4  # each judges anew which cells are outliers, and makes up for the splines' smoothing
LEAST_GAIN = 0.003  # root mean square: about what blur and aliasing feign, and less than any eye sees
BAND_MARGIN = 2  # real rows drift together: their slow part was measured at twice the variance of the ripple
MOST_GAIN = 4.0  # either way: the deepest bands whose troughs still hold something to merge


def match_light(exposure: Exposure, comparison: Comparison, band_variance: float) -> Exposure:
    """The frame, with the gains that make it as the reference is. Their mean goes into its `light`.

    Rows whose offsets have `band_variance`, as recorded, do not pass for light.
    """
    logs, information = _log_gains(comparison, BAND_MARGIN * band_variance * (1 + exposure.light**-2))
    if not logs.any():
        return exposure
    mean = np.average(logs[..., 1], weights=information[..., 1] + 1e-20)
    exposure = exposure.relit(exposure.light / float(np.exp(mean)))
    if np.allclose(logs, mean):
        return exposure
    gains = cv2.resize(np.exp(logs - np.float32(mean)), (KNOTS, len(logs) * comparison.side))
    return exposure.scaled(
        rows=np.pad(gains, ((0, exposure.frame.header.size[0] - len(gains)), (0, 0), (0, 0)), "edge")
    )


def _log_gains(comparison: Comparison, band_variance: float) -> tuple[np.ndarray, np.ndarray]:
    """(rows, KNOTS, 3), and how much is known at each. `band_variance` is of a row's offset, between the two frames."""
    own, seen, level, _, side = comparison
    rows, columns = own.shape[:2]
    to_knots, logs = _splines(KNOTS, columns), np.zeros((rows, KNOTS, 3), np.float32)
    levels = list(product(sorted({min(n, rows // 2 + 1) for n in ROW_KNOTS}), (1, KNOTS), (1, 3)))
    for _ in range(ROUNDS):
        half = np.exp(to_knots.T @ logs / 2)
        difference = seen / half - own * half
        weights = comparison.weights(difference) * level
        pull, information = to_knots @ (weights * difference), to_knots @ (weights * level)
        by_offset = to_knots @ weights * np.float32(np.sqrt(band_variance / side))  # the pull of a row's offset
        before = logs.copy()
        for shape in levels:
            if (step := _level(pull, information, by_offset, shape)) is not None:
                logs, pull = logs + step, pull - information * step
        logs = logs.clip(-np.log(MOST_GAIN), np.log(MOST_GAIN), dtype=np.float32)
        if np.array_equal(logs, before):
            break
    return logs, information


def _level(
    pull: np.ndarray, information: np.ndarray, by_offset: np.ndarray, shape: tuple[int, int, int]
) -> np.ndarray | None:
    """What one level, with `shape` coefficients for rows, columns and colours, adds; None if nothing."""
    pooled = tuple(axis for axis in (1, 2) if shape[axis] == 1)
    pull, information, by_offset = (terms.sum(pooled, keepdims=True) for terms in (pull, information, by_offset))
    down = _splines(shape[0], len(pull))
    total, known = np.tensordot(down, pull, 1), np.tensordot(down, information, 1)
    noise = np.tensordot(down * down, information + by_offset**2, 1)  # the variance of `total`
    tiny = np.float32(1e-20)
    coefficients = shrunk(total / (known + tiny), known * (known / (noise + tiny)), LEAST_GAIN)
    return np.tensordot(down.T, coefficients, 1) if coefficients.any() else None


@lru_cache(maxsize=32)
def _splines(knots: int, cells: int) -> np.ndarray:
    """(knots, cells) tents that add up to 1 in each cell."""
    places = (np.arange(cells) + 0.5) / cells * (knots - 1)
    return np.maximum(1 - abs(places - np.arange(knots)[:, None]), 0).astype(np.float32)
