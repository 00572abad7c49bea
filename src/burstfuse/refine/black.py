"""Errors of the stated black level, for each colour.

One that all frames share shows between exposures. One that drifts from frame to frame shows against the reference, and
is taken to average to nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.guides.exposure import Exposure
from burstfuse.refine.comparison import Comparison
from burstfuse.refine.estimates import believed, shrunk

LEAST_STOPS = 0.5  # between two exposures; closer ones could not tell an offset from a change of light
ROUNDS = 3  # of judging which cells are outliers
NONLINEARITY = 0.001  # share of the signal by which a sensor's response may bend, and so feign an offset
REGIONS = 4, 6  # across and down. Errors are taken to be independent between these only, as uneven light is not.
MOST_ERROR = 0.02  # of the range: twice the worst that was measured, 10 counts of 10 bits
MOST_MISFIT = 2  # times the noise; past it, the frames differ by something other than a slope and an offset
MOST_DRIFT = 0.5  # read sigmas; 0.1 was measured in dark frames, and more than this is glare or the sky


class Line(NamedTuple):
    """For each colour: own = slope * seen + offset."""

    slope: np.ndarray
    offset: np.ndarray
    precision: np.ndarray  # 1 / variance of the offset


def is_bracketed(exposure: Exposure) -> bool:
    return abs(np.log2(exposure.light)) >= LEAST_STOPS


def black_errors(exposures: Sequence[Exposure], lines: Sequence[Line]) -> np.ndarray:
    """(frames, 3) how far the true black lies above the stated one, with 0 = black and 1 = white as recorded.

    There is a line for each of the `exposures` but the first, the reference.
    """
    slope, offset, precision = np.stack(lines, 1)
    lights = np.array([[exposure.light] for exposure in exposures[1:]])
    bracketed = np.array([[is_bracketed(exposure)] for exposure in exposures[1:]])
    effect = (1 / lights - slope) * bracketed  # of a shared error, on the offset
    known = precision * effect**2
    estimates = (precision * effect * offset).sum(0) / (known.sum(0) + 1e-30)
    # The best frame alone gives the uncertainty: all share the reference's noise.
    shared = np.array(list(map(believed, estimates, (known.max(0) + 1e-30) ** -0.5)))
    shared *= abs(shared).max() < MOST_ERROR

    # The reference's own offset is nothing, and is known as well as the best of the others.
    alike, most = np.vstack([True, ~bracketed]), MOST_DRIFT * np.sqrt(exposures[0].sensor_noise.read)
    drift, known = np.vstack([np.zeros(3), offset * lights]).clip(-most, most), precision / lights**2
    drift -= (drift * alike).sum(0) / alike.sum()
    return shared + shrunk(drift, np.vstack([known.max(0), known]) * alike)


def fit_line(comparison: Comparison) -> Line:
    """Both sides are noisy, which would flatten a least-squares line. The level serves as an instrumental variable."""
    own, seen, level = (cells.astype(float) for cells in comparison[:3])
    slope, offset = np.ones(3), np.zeros(3)

    def total(*factors: np.ndarray) -> np.ndarray:
        return np.einsum("ijc,ijc->c", *factors)

    for _ in range(ROUNDS):
        weights = comparison.weights(own - slope * seen - offset)
        known = total(weights, np.ones_like(own)) + 1e-30
        mean = total(weights, level) / known
        leverage = weights * (level - mean)
        spread = total(leverage, seen)
        if not (spread > 0).all():
            return Line(np.ones(3), np.zeros(3), np.zeros(3))
        slope = total(leverage, own) / spread
        offset = total(weights, own - slope * seen) / known
    residual = own - slope * seen - offset
    influence = (weights / known - mean * leverage / spread) * residual
    by_region = cv2.resize(influence, REGIONS, interpolation=cv2.INTER_AREA) * (own[..., 0].size / np.prod(REGIONS))
    variance = np.maximum(total(by_region, by_region), 1 / known + mean**2 / spread)
    return Line(slope, offset, (comparison.misfit(residual) < MOST_MISFIT) / (variance + (NONLINEARITY * mean) ** 2))
