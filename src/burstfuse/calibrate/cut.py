"""Noise that a file cut off at black, which lifts the shadows and narrows their spread."""

import numpy as np

from burstfuse.core.frame import Frame
from burstfuse.core.noise import NoiseModel, cut_mean

REACH = 6  # sigmas, beyond which a Gaussian has nothing left
DEEPEST = -1.5  # sigmas under the cut: further down, the 7 % of samples that are left say too little
ROUNDS = 3  # of the correction for rounding, which is small and settles at once
EVERY = 5  # rows and columns that are read; shares no factor with any pattern's period
LEAST_PILE = 3  # samples
PILED = 0.5  # samples at the lowest level over those at the next. In a tail that thins out it is 0.3 or less.
BIASED = 4  # sigmas above the cut, where its bias falls under 1e-5 of a sigma
BAND = 128  # rows at a time, to stay in the cache


def cut_level(frame: Frame) -> float | None:
    """The level, at or below black, at which the file cut off its noise, if it did."""
    levels = frame.levels
    sample = levels.counts[::EVERY, ::EVERY]
    lowest = int(sample.min())
    at_next = np.count_nonzero((sample > lowest) & (sample <= lowest + 1.5 * levels.step))
    piled = np.count_nonzero(sample == lowest) > max(LEAST_PILE, PILED * at_next)
    return (lowest - levels.black) / levels.span if piled and lowest <= levels.black + levels.step / 2 else None


def before_cut(mean: np.ndarray, variance: np.ndarray, floor: float, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the Gaussians that, rounded to `step` and cut off at `floor`, have these moments."""
    z, noise = np.linspace(DEEPEST, REACH, 151), np.linspace(-REACH, REACH, 601)
    cut, density = np.maximum(z[:, None] + noise, 0), np.exp(-(noise**2) / 2)
    first, second = np.average(cut, 1, density), np.average(cut**2, 1, density)
    spread = np.sqrt(second - first**2)
    lost = np.zeros_like(mean)  # by rounding: the first half step above the floor counts as nothing
    for _ in range(ROUNDS):
        smooth = np.maximum(variance - 2 * lost * (mean - floor), variance / 2) + 1e-30
        ratio = (mean + lost - floor) / np.sqrt(smooth)
        sigma = np.sqrt(smooth) / np.interp(ratio, first / spread, spread)
        at_floor = np.exp(-(np.interp(ratio, first / spread, z) ** 2) / 2) / np.sqrt(2 * np.pi)
        lost = at_floor * step**2 / (12 * np.maximum(sigma, step / 2))
    return mean + lost - sigma * np.interp(ratio, first / spread, first - z), sigma**2


def undo_cut(rgb: np.ndarray, noise: NoiseModel, floor: float, step: float) -> None:
    """Turn the (H, W, 3) means of samples that were cut off at `floor` back into the light that made them, in place."""
    for colour in range(3):
        shot, read = float(noise.shot[colour]), float(noise.read[colour])
        top = floor + BIASED * read**0.5 + BIASED**2 * shot
        light = np.linspace(floor, top, 256)
        # Rounding adds step^2 / 12 to the variance, but takes as much from the bias.
        sigma = np.sqrt(np.maximum(shot * np.maximum(light, 0) + read - step**2 / 6, 1e-24))
        recorded = np.maximum.accumulate(cut_mean(light, sigma, floor))
        for band in np.array_split(rgb[..., colour], -(-len(rgb) // BAND)):
            dark = band < top
            values = band[dark]
            # Darkness itself is recorded as a little more; what is recorded as less still is just darkness too.
            band[dark] = np.maximum(np.interp(values, recorded, light), np.minimum(values, floor))
