"""Finding that a sensor saturates under the white level that its files state.

Noise smooths the histogram of any scene, even a flat wall's. Saturation takes the noise away, so it leaves a peak at
the top that is narrower than noise allows.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.calibrate.noise import estimate_noise
from burstfuse.core.frame import Frame
from burstfuse.core.noise import NoiseModel

BINS = 2048  # from black to the stated ceiling
WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)  # half-widths of the peaks that are looked for, in bins
MOST_SAMPLES = 2_000_000  # from all the frames together
LOWEST = 0.25  # share of the stated range; any lower is a wrong bit depth rather than a sensor
ALIKE = 0.8  # of the brightest colour's top: colours saturate a few per cent apart, so a lower peak is the scene's
STRAY = 2e-3  # share of the samples that may lie above saturation: photosites that are stuck
# A window of +-sigma/2 on a Gaussian's peak holds 1.6 times what the next one does. This ratio leaves room for the
# noise to be overestimated 1.7 times.
SHARP = 3
LEAST_PEAK = 12  # samples, over that ratio: chance gives this to under one window in a million
COARSEST_STEP = 0.02  # share of the range: twice the top step of 8 bits with a gamma, which makes a comb of peaks
FOOT = 4  # half-widths under a peak. A Gaussian one is first sharp at 0.75 sigmas, so this is 3 sigmas.
WORTH_TELLING = 0.99  # share of the stated range
NOISE_PATCHES = 6000  # enough to know the noise within a fifth


class Peak(NamedTuple):
    """In shares of the stated range."""

    level: float  # at its foot
    half_width: float


def find_saturation(frames: Sequence[Frame]) -> float:
    """For frames of one ISO: the share of the stated range at which the first colour saturates, or else 1."""
    histograms = _histograms(frames)
    lowest = max(LOWEST, ALIKE * max(map(_top, histograms)) / BINS)
    peaks = [peak for histogram in histograms if (peak := _top_peak(histogram)) and peak.level > lowest]
    if frames[0].noise:
        peaks = _sharper_than(frames[0].noise, peaks, frames[0].levels.ceiling)
    if peaks:  # whatever is stated, data with no noise at all has sharp peaks at any level
        measured = estimate_noise([saturating_at(frame, min(peaks).level) for frame in frames], NOISE_PATCHES)
        peaks = _sharper_than(measured, peaks, frames[0].levels.ceiling)
    return min(peaks).level if peaks else 1.0


def saturating_at(frame: Frame, share: float) -> Frame:
    """The counts stay as they are, so that frames need not be copied."""
    if share == 1:
        return frame
    levels = frame.levels
    clip = int(levels.black + share * (levels.clip - levels.black))
    note = f"The sensor saturates at {share:.0%} of its stated range, so that level was used."
    return replace(frame, levels=replace(levels, clip=clip), notes=frame.notes + (note,) * (share < WORTH_TELLING))


def _histograms(frames: Sequence[Frame]) -> np.ndarray:
    """(N, BINS): one for each colour, and for each green of a Bayer pattern, which have their own converters."""
    colours = frames[0].colours
    period, kinds = len(colours), np.arange(4).reshape(2, 2, 1) if len(colours) == 2 else colours
    every = -(-len(frames) * frames[0].levels.counts.size // MOST_SAMPLES)
    histograms = np.zeros((kinds.max() + 1, BINS))
    for index, frame in enumerate(frames):
        levels = frame.levels
        reach = (levels.clip - levels.black) * BINS / (BINS - 0.5)  # the stated level is in the last bin
        for y, x, plane in np.ndindex(colours.shape):
            samples = levels.counts[y + index % every * period :: every * period, x::period, plane]
            if samples.size:
                found = cv2.calcHist([samples], [0], None, [BINS], [levels.black, levels.black + reach])
                histograms[kinds[y, x, plane]] += found.ravel()
    return histograms


def _top(histogram: np.ndarray) -> int:
    return int(np.searchsorted(np.cumsum(histogram), (1 - STRAY) * histogram.sum()))


def _top_peak(histogram: np.ndarray) -> Peak | None:
    """The narrowest peak that ends the histogram, unless that is at the stated level."""
    below, top, bins = np.concatenate([[0], np.cumsum(histogram)]), _top(histogram), np.arange(BINS)
    for width in WIDTHS:
        sums = below[np.minimum(bins + width, BINS)] - below[np.maximum(bins - width, 0)]
        start = max(top - FOOT * width, 0)  # the top may be in the tail of a soft peak
        peak = start + int(np.argmax(sums[start:]))
        under = sums[: max(peak - 2 * width + 1, 0)][-int(COARSEST_STEP * BINS) :]
        if sums[peak] > SHARP * max(under.max(initial=0), sums[peak + 2 * width :].max(initial=0)) + LEAST_PEAK:
            return None if width == 1 and peak == BINS - 1 else Peak((peak - FOOT * width) / BINS, width / BINS)
    return None


def _sharper_than(noise: NoiseModel, peaks: list[Peak], ceiling: float) -> list[Peak]:
    return [
        peak
        for peak in peaks
        if (2 * peak.half_width * ceiling) ** 2 <= noise.variance(np.array(peak.level * ceiling), 1)
    ]
