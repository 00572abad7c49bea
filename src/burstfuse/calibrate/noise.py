"""Estimating a sensor's noise from its pictures.

After Ponomarenko et al. (2007): patches are picked for having little in their low frequencies, and their high
frequencies are measured. In noise the two are independent, so picking does not bias the measure.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from burstfuse.calibrate.cut import before_cut, cut_level
from burstfuse.core import cfa
from burstfuse.core.frame import Frame
from burstfuse.core.noise import NoiseModel

MOST_PATCHES, MOST_FRAMES = 30_000, 5  # twice the patches change real frames' estimates by a few per cent
PATCH = 8  # samples along a side of a patch of one colour
MOSAIC_PATCH = 12  # likewise with all colours: whole patterns of Bayer and of X-Trans
QUIET, PICKING = 8, 48  # its components that are measured, and the next, by which it is picked
LEAST_MOSAIC_PATCHES = 4 * MOSAIC_PATCH**2  # to learn the components from
SURE_GAIN = 0.8  # variance in the mosaic, over that in single colours, under which the difference is texture
CLEAR = 2  # sigmas above a cut at black, from which it takes under 4 % of the variance

MOST_BINS, LEAST_PER_BIN = 24, 150  # of brightness, and patches in each
FLATTEST, LEAST_CHOSEN = 0.02, 5  # share of a bin that is chosen at first, and number
NOISE_LIKE = 1.15  # low over high frequencies, that three in four patches of pure noise stay under
OUTLIER = 3  # times the median, at which a patch's variance is capped: a hot pixel is not noise
MODEL_ERROR = 0.001  # relative variance of a bin about the line, as real sensors follow it to 3 %
TEXTURE_LEAK = 0.17  # share of the low frequencies' excess that reaches the high ones in photos
KNEES = np.geomspace(1e-3, 1e3, 121)  # signals at which shot noise may equal read noise, over the typical signal
KNEE_PRIOR = 0.02  # cost of the squared log of that: only enough to break a tie
ROUNDS, WIDENINGS = 8, 3  # of the fit and of the choice of patches, by when each has settled
LEAST_VARIANCE = 1e-4  # of the median: keeps the logarithm of a noiseless bin finite
BELOW = 0.25  # of its squared distance, for a bin under the line: texture only ever adds


class Patches(NamedTuple):
    """(N,) each, with 0 = black and 1 = white. In pure noise, both powers average its variance at `signal`."""

    signal: np.ndarray
    low: np.ndarray  # the power by which a patch is picked
    high: np.ndarray  # the power that is measured
    terms: int  # frequencies in that


def noise_models(frames: Sequence[Frame], witnesses: Sequence[Frame] = ()) -> list[NoiseModel]:
    """For frames of one ISO: each one's own statement, or else one estimate from the `witnesses`, by default all."""
    estimate = cache(lambda: estimate_noise(witnesses or frames))
    models = []
    for frame in frames:
        model, rounding = frame.noise or estimate(), (frame.levels.step / frame.levels.span) ** 2 / 12
        models.append(NoiseModel.of(model.shot, np.maximum(model.read, rounding)))
    return models


def estimate_noise(frames: Sequence[Frame], most: int = MOST_PATCHES) -> NoiseModel:
    """From patches of one colour; or, where texture leaves none of them flat, from patches of the mosaic."""
    frames = frames[:: -(-len(frames) // MOST_FRAMES)]
    first, each = frames[0], most // len(frames)
    floor, step = cut_level(first), first.levels.step / first.levels.span
    fits = []
    for plane in range(1 if first.monochrome else first.colours.shape[2]):
        bins = _bins(_spectra(np.concatenate([_one_colour(frame, plane, each) for frame in frames])))
        if floor is not None:
            bins[:2] = before_cut(bins[0], bins[1], floor, step)
        fits.append(_line(*bins))
    lowest = -np.inf if floor is None else floor + CLEAR * fits[0][1] ** 0.5
    mosaic = _mosaic_bins(frames, each // 3, lowest)  # whose patches are that much larger
    if mosaic.size and np.mean(mosaic[1] < SURE_GAIN * np.polyval(fits[0], mosaic[0].clip(0))) > 1 / 2:
        fits = [_line(*np.hstack([bins[:, bins[0] < mosaic[0, 0]], mosaic]))]
    return NoiseModel.of(*np.transpose(fits))


def _one_colour(frame: Frame, plane: int, most: int) -> np.ndarray:
    """(N, PATCH²) patches, each of one colour."""
    colours = frame.colours[..., plane]
    if len(colours) == 6 and np.array_equal(colours == 1, np.tile(colours[:3, :3] == 1, (2, 2))):
        pitch, phases = 3, np.argwhere(colours[:3, :3] == 1)  # X-Trans green repeats sooner than the whole pattern
    else:
        pitch = max(len(colours), 1 if frame.monochrome else 2)  # demosaicking ties neighbours together
        phases = np.argwhere(np.ones((pitch, pitch)))
    lattices = [frame.levels.counts[y::pitch, x::pitch, plane] for y, x in phases]
    return np.concatenate([_cut_out(frame, lattice, PATCH, 1, most / len(phases)) for lattice in lattices])


def _cut_out(frame: Frame, counts: np.ndarray, side: int, period: int, most: float) -> np.ndarray:
    """(N, side²) unsaturated patches of some of a frame's `counts`, a whole number of `period`s apart."""
    if min(counts.shape) < side:
        return np.zeros((0, side * side), np.float32)
    stride = period * max(side // 2 // period, round((counts.size / most) ** 0.5 / period))
    patches = sliding_window_view(counts, (side, side))[::stride, ::stride].reshape(-1, side * side)
    highest = patches.max(1)
    patches = patches[(highest < frame.levels.clip) & (highest > 0)]
    return (patches - np.float32(frame.levels.black)) / np.float32(frame.levels.span)


@cache
def _dct(side: int) -> np.ndarray:
    """(side², side²) the orthonormal transform of a flattened patch; row side * v + u has frequency (u, v)."""
    index = np.arange(side)
    along = np.cos(np.pi * index[:, None] * (index + 0.5) / side) * np.sqrt(np.where(index, 2, 1) / side)[:, None]
    return np.kron(along, along).astype(np.float32)


def _spectra(samples: np.ndarray) -> Patches:
    frequency = np.add.outer(np.arange(PATCH), np.arange(PATCH)).ravel()
    power, high = (samples @ _dct(PATCH).T) ** 2, frequency >= PATCH
    return Patches(samples.mean(1), power[:, ~high][:, 1:].mean(1), power[:, high].mean(1), high.sum())


def _mosaic_bins(frames: Sequence[Frame], most: int, lowest: float) -> np.ndarray:
    """As `_bins`, from patches of the mosaic whose colours are all above `lowest`.

    Texture has much the same relative contrast in every colour, and the lens limits how fine it is. Once each colour is
    divided by its mean, texture leaves some principal components all but empty. Noise fills them all.
    """
    colours, size = frames[0].colours, MOSAIC_PATCH**2
    if colours.shape[2] != 1 or MOSAIC_PATCH % len(colours):
        return np.zeros((3, 0))
    samples = np.concatenate([_cut_out(f, f.levels.counts[..., 0], MOSAIC_PATCH, len(colours), most) for f in frames])
    sites = (cfa.tiled(colours, (MOSAIC_PATCH, MOSAIC_PATCH)).reshape(size, 1) == np.arange(3)).astype(np.float32)
    averaging = sites / sites.sum(0)
    samples = samples[(samples @ averaging).min(1) > lowest]
    if len(samples) < LEAST_MOSAIC_PATCHES:
        return np.zeros((3, 0))
    means = samples @ averaging
    detail = samples - means @ sites.T
    gains = 1 / (np.maximum(means, np.sqrt(detail**2 @ averaging)) + 1e-9)  # a mean that is lost in noise is no guide
    detail *= gains @ sites.T
    # Learnt on every other patch and measured on the rest, or they would be quiet by chance.
    taught = detail[::2] / (np.linalg.norm(detail[::2], axis=1, keepdims=True) + np.float32(1e-9))
    _, components = np.linalg.eigh(taught.T @ taught)
    components = components[:, 3:]  # the emptiest are the colours' means, which were taken off
    quiet, loud = components[:, :QUIET], components[:, QUIET : QUIET + PICKING]

    def power(basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = gains[1::2] ** 2 * ((basis**2).mean(1) @ sites)  # each colour's part in the noise there
        return ((detail[1::2] @ basis) ** 2).mean(1) / shares.sum(1), (shares * means[1::2]).sum(1) / shares.sum(1)

    (high, signal), (low, _) = power(quiet), power(loud)
    return _bins(Patches(signal, low, high, QUIET))


def _bins(patches: Patches) -> np.ndarray:
    """(3, bins) the signal, the variance of the flattest patches, and the inverse of that one's relative variance."""
    signal, low, high, terms = patches
    points = []
    for members in np.array_split(np.argsort(signal), np.clip(len(signal) // LEAST_PER_BIN, 1, MOST_BINS)):
        if not len(members):
            break
        members = members[np.argsort(low[members])]
        count = min(max(int(FLATTEST * len(members)), LEAST_CHOSEN), len(members))
        for _ in range(WIDENINGS):  # widen the choice to all that look like noise alone
            count = max(count, int(np.searchsorted(low[members], NOISE_LIKE * np.median(high[members[:count]]))))
        chosen = members[:count]
        variance = np.minimum(high[chosen], OUTLIER * np.median(high[chosen])).mean()
        texture = max(low[chosen].mean() / (variance + 1e-30) - 1, 0)
        error = 2 / (terms * count) + MODEL_ERROR + (TEXTURE_LEAK * texture) ** 2
        points.append((signal[chosen].mean(), variance, 1 / error))
    return np.array(points, float).reshape(-1, 3).T


def _line(signal: np.ndarray, variance: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Slope and intercept, neither negative, by a Cauchy fit to the logarithm of the variance."""
    scale = float(np.median(variance)) if len(variance) else 0
    if scale <= 0:
        return 0.0, 0.0
    signal = np.maximum(signal, 0)
    knees = max(float(np.median(signal)), scale**0.5) * KNEES[:, None]  # given one, the slope has a closed form
    excess = np.log(np.maximum(variance, scale * LEAST_VARIANCE) / (signal + knees))
    weights = np.broadcast_to(weight, excess.shape)
    for _ in range(ROUNDS):
        slope = np.average(excess, 1, weights, keepdims=True)
        off = (excess - slope) ** 2 * weight * np.where(excess > slope, 1, BELOW)
        weights = weight / (1 + off)
    best = np.argmin(np.log1p(off).sum(1) + KNEE_PRIOR * np.log(KNEES) ** 2)
    return float(np.exp(slope[best, 0])), float(np.exp(slope[best, 0]) * knees[best, 0])
