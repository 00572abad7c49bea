"""Measuring the blur of the lens and the sensor from a picture's sharpest edges.

Smoothing an edge flattens it by a ratio that depends only on how wide it was (Zhuo and Sim, 2011).
"""

from typing import NamedTuple

import cv2
import numpy as np

SMOOTHINGS = 1.0, 2.0  # sigmas in sensor pixels
BORDER = 4  # sensor pixels within which the smoothing sees the tile's border
LEAST_SLOPE = 1.0  # per pixel, in sigmas of the noise; smoothed noise has slopes of 0.17
LEAST_CONTRAST = 0.03  # per pixel, as a share of the brightness
SLOPE_BLUR = 1 / 6  # pixels squared that taking slopes adds to a width, as measured; smaller pixels add less
STEP_LIKE = 0.7  # the least ratio of the squared widths at the coarser and the finer scale; a step has 1
FINEST, SHARP = 0.05, 0.2  # quantiles of the widths; wider edges are soft in the scene, or out of focus
CLEAR = 300  # the squared signal-to-noise ratio past which an edge counts no more
PRIOR = 200 * CLEAR  # the weight of the whole picture in a tile's estimate: that of 200 clear edge pixels
SCEPTICISM = 7 * CLEAR  # and the weight of "no blur" in the whole picture's
MOST_FALL_OFF = 1.3  # a tile whose edges are wider than this times the picture's is out of focus
# Fitted on photos that were blurred by 0 to 1.2 pixels, simulated as bursts and merged.
SHARP_WIDTH, BLUR_PER_WIDTH = 0.56, 1.1
FINEST_WIDTHS = 0.51, 0.59  # the finest edges of unblurred photos reach the first; from the second, blur is sure
MOST_BLUR = 1.5  # sensor pixels; more is defocus or shake


class Edges(NamedTuple):
    """For each pixel along the edges."""

    widths: np.ndarray  # the sigma of a blurred step, in sensor pixels
    weights: np.ndarray

    @classmethod
    def of(cls, grey: np.ndarray, variance: np.ndarray, scale: float) -> "Edges":
        """From (H, W) linear brightness and its noise, with `scale` pixels to one of the sensor."""
        near, far = (cv2.GaussianBlur(grey, (0, 0), scale * sigma) for sigma in SMOOTHINGS)
        across, down = _slopes(near)
        slope, row = cv2.magnitude(across, down), np.ones((1, 3), np.uint8)
        crest = slope >= np.where(abs(across) > abs(down), cv2.dilate(slope, row), cv2.dilate(slope, row.T))
        crest &= scale * slope > np.maximum(LEAST_SLOPE * np.sqrt(variance), LEAST_CONTRAST * far)
        border = round(BORDER * scale)
        crest[:border] = crest[-border:] = crest[:, :border] = crest[:, -border:] = False
        at = np.flatnonzero(crest)
        first, second, third = (s.ravel()[at] for s in (_steepness(grey), slope, _steepness(far)))
        fine, coarse = _width_squared(first, second, 0, SMOOTHINGS[0]), _width_squared(second, third, *SMOOTHINGS)
        # A thin line flattens faster than a step, more so at the coarser scale, and would pass for sharper than it is.
        step = coarse > STEP_LIKE * fine
        clarity = (scale * second) ** 2 / variance.ravel()[at]
        return cls(np.sqrt(fine[step] + SLOPE_BLUR * (1 - scale**-2)), np.minimum(clarity[step], CLEAR))

    def quantiles(self, *shares: float) -> np.ndarray:
        if not self.weights.any():
            return np.zeros(len(shares))
        return np.quantile(self.widths, shares, weights=self.weights.astype(float), method="inverted_cdf")


def blur_of(tiles: list[Edges]) -> np.ndarray:
    """For each tile, the sigma of a Gaussian blur in sensor pixels. It is 0 where the picture is as sharp as any."""
    widths = np.array([tile.quantiles(FINEST, SHARP) for tile in tiles])
    weights = np.array([tile.weights.sum() for tile in tiles], float)
    usual = np.concatenate([Edges(column, weights).quantiles(SHARP) for column in widths.T])
    trust = weights / (weights + PRIOR) * (widths[:, 1] < MOST_FALL_OFF * usual[1])
    finest, sharp = (usual + trust[:, None] * (widths - usual)).T
    blur = BLUR_PER_WIDTH * np.sqrt(np.maximum(sharp**2 - SHARP_WIDTH**2, 0)) * np.interp(finest, FINEST_WIDTHS, (0, 1))
    return np.minimum(blur, MOST_BLUR) * weights.sum() / (weights.sum() + SCEPTICISM)


def _slopes(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return cv2.Sobel(grey, -1, 1, 0, ksize=1, scale=0.5), cv2.Sobel(grey, -1, 0, 1, ksize=1, scale=0.5)


def _steepness(grey: np.ndarray) -> np.ndarray:
    return cv2.magnitude(*_slopes(grey))


def _width_squared(steeper: np.ndarray, flatter: np.ndarray, less: float, more: float) -> np.ndarray:
    """Of a step that has these slopes once it is smoothed by the sigmas `less` and `more`."""
    ratio = (steeper / np.maximum(flatter, 1e-12)) ** 2
    return (more**2 - less**2) / np.maximum(ratio - 1, 0.01) - less**2
