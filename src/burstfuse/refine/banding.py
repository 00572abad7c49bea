"""How strongly a sensor's rows or columns are offset.

An offset runs the whole length of its line and has nothing in common with the next. So it shows as a ripple from line
to line that both halves of the frame share, even where the scene is flat. Print and railings ripple too, but not in
every part of the frame alike, and they move with the scene.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from burstfuse.align.frames import Aligned
from burstfuse.guides.exposure import Exposure
from burstfuse.refine.estimates import SIGMAS, believed, robust_sigma
from burstfuse.refine.profiles import nearby, profile_noise, step

STRONGEST = 1.0  # read sigmas; cameras were measured at up to 0.2, and anything past this is the scene
STRONGEST_UNPROVEN = 0.4  # the same unless shake shows that the scene has no ripple
FAINTEST = 0.03  # sigmas of the noise in the flat places; a model averages too few pixels to bring out less
PARTS, LEAST_PRODUCTS = 8, 16  # fewer lines than this do not tell their own spread
CLEAR = 3  # lines of shift from which the second differences of offsets have nothing in common
IN_STEP = 0.5  # share of the scene's ripple that two frames have in common, at up to half a line apart and aliased
CLIPPED_SIGMAS = 3  # so that a few real lines, such as wires, weigh no more than noise


class Banding(NamedTuple):
    """Variances of the lines' offsets, with 0 = black and 1 = white as recorded."""

    fixed: float  # what all frames share
    changing: float  # what is new in each; for a single frame, all of it


def measure_banding(frames: Sequence[Aligned], profiles: Sequence[np.ndarray], axis: int) -> Banding:
    exposures = [frame.exposure for frame in frames]
    found = [_ripples(exposure, axis, lines[..., 1]) for exposure, lines in zip(exposures, profiles, strict=True)]
    ripples, noises = zip(*found, strict=True)
    pairs = [(a[0] * b[1] + a[1] * b[0]) / 2 for a, b in combinations(ripples, 2)]
    own = np.mean([a[0] * a[1] for a in ripples], 0)
    shared = np.mean(pairs, 0) if pairs else np.zeros_like(own)
    total, fixed, changing = (max(_mean(products), 0) for products in (own, shared, own - shared))
    if not fixed and not changing:  # only the two together stand out
        fixed, changing = total / 2, total / 2
    moving, read = _moving(frames, ripples, axis), float(exposures[0].sensor_noise.read[1])
    if (sensors := min(_quietest(own), float(own.mean()) - (moving or 0))) < (fixed + changing) / 2:
        fixed, changing = (max(sensors, 0) * part / (fixed + changing + 1e-30) for part in (fixed, changing))
    if fixed + changing > (STRONGEST if moving == 0 else STRONGEST_UNPROVEN) ** 2 * read:
        return Banding(0.0, 0.0)
    least = FAINTEST**2 * min(noises)
    return Banding(*(variance * (variance > least) for variance in (fixed, changing)))


def _ripples(exposure: Exposure, axis: int, green: np.ndarray) -> tuple[np.ndarray, float]:
    """(2, lines - 2) second differences across the lines, in each half of the frame; and a flat place's noise variance.

    They are scaled to keep the variance of independent offsets.
    """
    noise = profile_noise(exposure, axis, green)
    slopes = step(green, 1)
    texture = nearby(np.where(np.isfinite(slopes), slopes * slopes / 2, np.float32(exposure.ceiling**2)))
    ripple = np.diff(green, 2, axis=0) * np.float32(exposure.light / 6**0.5)
    usable = np.isfinite(ripple)
    weights, ripple = usable / np.maximum(texture, noise)[1:-1].astype(float), np.where(usable, ripple, 0)
    halves = zip(*(np.array_split(terms, 2, 1) for terms in (ripple * weights, weights)), strict=True)
    means = np.array([total.sum(1) / (weight.sum(1) + 1e-30) for total, weight in halves])
    limit = CLIPPED_SIGMAS * robust_sigma(means[means != 0])
    level = np.vdot(weights, np.where(usable, green[1:-1], 0)) / (weights.sum() + 1e-30)
    return means.clip(-limit, limit), float(exposure.sensor_noise.variance(level * exposure.light, 1))


def _quietest(products: np.ndarray) -> float:
    """The most variance that the quietest part of the frame allows."""
    parts = [part[part != 0] for part in np.array_split(products, PARTS)]
    return min((_bound(part) for part in parts if len(part) >= LEAST_PRODUCTS), default=np.inf)


def _bound(products: np.ndarray) -> float:
    return float(products.mean()) + SIGMAS * _error(products)


def _moving(frames: Sequence[Aligned], ripples: Sequence[np.ndarray], axis: int) -> float | None:
    """The variance of the ripple that follows the scene; None unless some frames moved clear of each other."""
    size, found = frames[0].exposure.frame.header.size, []
    shifts = [float(frame.motion.displacement(size)[..., 1 - axis].mean()) for frame in frames]
    for (a, first), (b, second) in combinations(zip(ripples, shifts, strict=True), 2):
        if CLEAR <= abs(lag := round(first - second)) < a.shape[1] / 2:
            moved = np.roll(a, lag, 1)
            found.append((moved[0] * b[1] + moved[1] * b[0]) / 2)
    return max(_mean(np.mean(found, 0)), 0) / IN_STEP if found else None


def _error(products: np.ndarray) -> float:
    """Of their mean. Second differences overlap, so that their products tell half as much as independent ones would."""
    return float(products.std()) * (2 / len(products)) ** 0.5


def _mean(products: np.ndarray) -> float:
    products = products[products != 0]
    return believed(float(products.mean()), _error(products)) if len(products) > 1 else 0.0
