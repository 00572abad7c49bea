"""Estimating a sensor's noise from its pictures, and undoing the bias of noise that was cut off at black."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from burstfuse.core.frame import Frame
from burstfuse.core.noise import NoiseModel, cut_mean

PATCH = 8
MOST_PATCHES = 60_000
MOST_FRAMES = 5
_INDEX = np.arange(PATCH)
_DCT = np.cos(np.pi * _INDEX[:, None] * (_INDEX + 0.5) / PATCH) * np.sqrt(np.where(_INDEX, 2, 1) / PATCH)[:, None]
_DCT_2D = np.kron(_DCT, _DCT).astype(np.float32)
_FREQUENCY = np.add.outer(_INDEX, _INDEX).ravel()
LOW, HIGH = (_FREQUENCY > 0) & (_FREQUENCY < 8), _FREQUENCY >= 8


def noise_models(frames: Sequence[Frame], witnesses: Sequence[Frame] = ()) -> list[NoiseModel]:
    """For frames of one ISO: each one's own statement, or else one estimate from the `witnesses`, by default all."""
    estimate = cache(lambda: estimate_noise(witnesses or frames))
    models = []
    for frame in frames:
        model, rounding = frame.noise or estimate(), (frame.levels.step / frame.levels.span) ** 2 / 12
        models.append(NoiseModel.of(model.shot, np.maximum(model.read, rounding)))
    return models


def estimate_noise(frames: Sequence[Frame], most: int = MOST_PATCHES) -> NoiseModel:
    """After Ponomarenko et al. (2007): patches are picked for having little in their low frequencies, and their
    high frequencies are measured. In noise the two are independent, so picking does not bias the measure.
    """
    frames = frames[:: -(-len(frames) // MOST_FRAMES)]
    planes = range(1 if frames[0].monochrome else frames[0].colours.shape[2])
    floor = cut_level(frames[0])
    step = frames[0].levels.step / frames[0].levels.span
    fits = [
        _fit(np.concatenate([_patches(frame, plane, most // len(frames)) for frame in frames]), floor, step)
        for plane in planes
    ]
    return NoiseModel.of(*np.transpose(fits))


def _patches(frame: Frame, plane: int, most: int) -> np.ndarray:
    """(N, 64) unsaturated patches of one colour each, with 0 = black and 1 = white."""
    levels, colours = frame.levels, frame.colours[..., plane]
    if len(colours) == 6 and np.array_equal(colours == 1, np.tile(colours[:3, :3] == 1, (2, 2))):
        pitch, phases = 3, np.argwhere(colours[:3, :3] == 1)  # X-Trans green repeats sooner than the whole pattern
    else:
        pitch = max(len(colours), 1 if frame.monochrome else 2)  # demosaicking ties neighbours together
        phases = np.argwhere(np.ones((pitch, pitch)))
    found = [np.zeros((0, PATCH * PATCH), np.uint16)]
    for y, x in phases:
        lattice = levels.counts[y::pitch, x::pitch, plane]
        if min(lattice.shape) >= PATCH:
            stride = max(PATCH // 2, round((lattice.size * len(phases) / most) ** 0.5))
            found.append(sliding_window_view(lattice, (PATCH, PATCH))[::stride, ::stride].reshape(-1, PATCH * PATCH))
    patches = np.concatenate(found)
    patches = patches[(patches.max(1) < levels.clip) & (patches.max(1) > 0)]
    return (patches.astype(np.float32) - np.float32(levels.black)) / np.float32(levels.span)


def _fit(patches: np.ndarray, floor: float | None, step: float) -> tuple[float, float]:
    if not len(patches):
        return 0.0, 0.0
    power = (patches @ _DCT_2D.T) ** 2
    mean, low, high = patches.mean(1), power[:, LOW].mean(1), power[:, HIGH].mean(1)
    points = []
    for members in np.array_split(np.argsort(mean), np.clip(len(mean) // 150, 1, 24)):
        members = members[np.argsort(low[members])]
        count = min(max(len(members) // 50, 5), len(members))
        for _ in range(3):  # widen the choice to all that look like noise alone
            count = max(count, int(np.searchsorted(low[members], 1.15 * np.median(high[members[:count]]))))
        chosen = members[:count]
        variance = np.minimum(high[chosen], 3 * np.median(high[chosen])).mean()  # a hot pixel is not noise
        texture = max(low[chosen].mean() / (variance + 1e-30) - 1, 0)
        points.append((mean[chosen].mean(), variance, 1 / (0.08 / count + 0.001 + 0.03 * texture**2)))
    signal, variance, weight = np.array(points, float).T
    if floor is not None:
        signal, variance = _before_cut(signal, variance, floor, step)
    return _line(np.maximum(signal, 0), variance, weight)


def _line(signal: np.ndarray, variance: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Slope and intercept, neither negative. Texture only ever adds, so points above the line count for less."""
    scale = float(np.median(variance))
    if scale <= 0:
        return 0.0, 0.0
    # Search the signal at which shot noise equals read noise; the size then has a closed form.
    knees = max(float(np.median(signal)), scale**0.5) * np.geomspace(1e-3, 1e3, 121)[:, None]
    excess = np.log(np.maximum(variance, scale * 1e-4) / (signal + knees))
    weights = np.broadcast_to(weight, excess.shape)
    for _ in range(8):
        slope = np.average(excess, 1, weights, keepdims=True)
        off = (excess - slope) ** 2 * weight * np.where(excess > slope, 1, 0.25)
        weights = weight / (1 + off)
    # Where one brightness is all there is, any line fits: prefer a knee near that brightness.
    best = np.argmin(np.log1p(off).sum(1) + 0.02 * np.log(knees[:, 0] / knees[60, 0]) ** 2)
    return float(np.exp(slope[best, 0])), float(np.exp(slope[best, 0]) * knees[best, 0])


def _before_cut(mean: np.ndarray, variance: np.ndarray, floor: float, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the Gaussians that, rounded to `step` and cut off at `floor`, have these moments."""
    z = np.linspace(-1.5, 6, 151)
    cut = np.maximum(z[:, None] + np.linspace(-6, 6, 601), 0)
    density = np.exp(-(np.linspace(-6, 6, 601) ** 2) / 2)
    first, second = np.average(cut, 1, density), np.average(cut**2, 1, density)
    spread = np.sqrt(second - first**2)
    lost = np.zeros_like(mean)  # by rounding: the first half step above the floor counts as nothing
    for _ in range(3):
        smooth = np.maximum(variance - 2 * lost * (mean - floor), 0.5 * variance) + 1e-30
        ratio = (mean + lost - floor) / np.sqrt(smooth)
        sigma = np.sqrt(smooth) / np.interp(ratio, first / spread, spread)
        at_floor = 0.4 * np.exp(-(np.interp(ratio, first / spread, z) ** 2) / 2)
        lost = at_floor * step**2 / (12 * np.maximum(sigma, step / 2))
    return mean + lost - sigma * np.interp(ratio, first / spread, first - z), sigma**2


def cut_level(frame: Frame) -> float | None:
    """The level, at or below black, at which the file cut off its noise, if it did."""
    levels = frame.levels
    sample = levels.counts[::5, ::5]
    lowest = int(sample.min())
    at_lowest = np.count_nonzero(sample == lowest)
    # A tail thins out, with several times fewer samples at each level than at the next; a cut piles them up.
    piled = at_lowest > max(3, 0.5 * np.count_nonzero((sample > lowest) & (sample <= lowest + 1.5 * levels.step)))
    return (lowest - levels.black) / levels.span if piled and lowest <= levels.black + 0.5 * levels.step else None


def undo_cut(rgb: np.ndarray, noise: NoiseModel, floor: float, step: float) -> None:
    """Turn the (H, W, 3) means of samples that were cut off at `floor` back into the light that made them, in place."""
    for colour in range(3):
        shot, read = float(noise.shot[colour]), float(noise.read[colour])
        top = floor + 4 * read**0.5 + 16 * shot
        light = np.linspace(floor, top, 256)
        # Rounding adds step^2 / 12 to the variance, but takes as much from the bias.
        sigma = np.sqrt(np.maximum(shot * np.maximum(light, 0) + read - step**2 / 6, 1e-24))
        recorded = np.maximum.accumulate(cut_mean(light, sigma, floor))
        for band in np.array_split(rgb[..., colour], -(-len(rgb) // 128)):
            dark = band < top
            values = band[dark]
            # Darkness itself is recorded as a little more; what is recorded as less still is just darkness too.
            band[dark] = np.maximum(np.interp(values, recorded, light), np.minimum(values, floor))
