"""Finding hot and dead pixels.

A fault is one photosite, in the same place in every frame. A star or a glint comes through the lens, so it also
lights the photosites next to it, and it moves when the camera does.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from burstfuse.core.cfa import like_neighbours
from burstfuse.core.frame import Frame
from burstfuse.core.jit import jit
from burstfuse.core.noise import NoiseModel

MOST_FRAMES = 8  # that are averaged: they bring the noise to a third, and faint faults are found after alignment
MOST_DEFECTS = 0.02  # share of the sensor: far past any usable one, and only there to bound the memory
SIGMAS = 3.5  # beyond the most extreme of its like neighbours, which noise alone reaches at under 1 site in 100 000
# The scene may overshoot those neighbours too, by these shares of their range and of their level. Found by trial,
# on sharp edges and fine texture.
OVERSHOOT_OF_RANGE, OVERSHOOT_OF_LEVEL = 0.7, 0.25
FEW_FRAMES, FEW_FRAMES_CAUTION = 2, 2.5  # with so few, sparkle is not blurred, and gets that much more room
DEAD = 0.2  # share of the light that a dead photosite records at most
# Share of its excess that a spot passes to the ring around it. A Gaussian spot of 0.4 px, sharper than lenses draw,
# passes 0.04 to its four nearest. Dead photosites get more room, since black specks so fine are rare.
SPILL_BRIGHT, SPILL_DARK = 0.03, 0.2
SPILL_SIGMAS = 2  # of a ring's step that are put down to noise, so that 1 fault in 40 is taken for a spot
AT_WHITE = 0.99  # of the range: white, but for rounding
RANGE_SIGMAS = 3  # the expected range of about ten normal values
SHOWN, QUORUM = 0.3, 0.6  # a fault shows this share of its excess in that share of the frames; a glint in a minority
# The quick first test, against the like neighbours above and below only. Looser than the full one.
SUSPECT_BRIGHT, SUSPECT_DARK, SUSPECT_SIGMAS = np.float32(1.3), np.float32(0.5), np.float32(2)
REACH = 2  # photosites: two rings, which hold every colour in Bayer and X-Trans patterns
ZERO = np.float32(0)

Noise = tuple[np.float32, np.float32]  # shot and read


def find_defects(frames: Sequence[Frame], noises: Sequence[NoiseModel]) -> np.ndarray:
    """(N, 2) row and column of the pixels that the files list as bad, and of those that look it."""
    first = frames[0]
    listed = [frame.bad_pixels for frame in frames]
    if first.colours.shape[2] == 1 or first.monochrome:  # demosaicking has smeared any other frame's
        every = -(-len(frames) // MOST_FRAMES)
        listed.append(_detect(frames[::every], noises[::every]))
    return np.unique(np.concatenate(listed), axis=0)


def _detect(frames: Sequence[Frame], noises: Sequence[NoiseModel]) -> np.ndarray:
    # In the unaligned mean, shake blurs the scene and the noise falls, while faults stay as they are.
    mean = np.zeros(frames[0].header.size, np.float32)
    for frame in frames:
        plane = np.ascontiguousarray(frame.levels.counts[..., 0])
        share = 1 / (frame.levels.span * len(frames))
        cv2.addWeighted(mean, 1, plane, share, -frame.levels.black * share, mean, cv2.CV_32F)
    shot = np.mean([noise.shot.max() for noise in noises]) / len(frames)
    read = np.mean([noise.read.max() for noise in noises]) / len(frames)
    colours = np.ascontiguousarray(frames[0].colours[..., 0])
    caution = 1.0 if len(frames) > FEW_FRAMES else FEW_FRAMES_CAUTION
    found = _outliers(mean, colours, (np.float32(shot), np.float32(read)), caution)

    def excess(image: np.ndarray) -> np.ndarray:
        return image[tuple(found.T)] - like_neighbours(image, found, len(colours))

    typical = excess(mean)
    shown = [excess(f.levels.counts[..., 0]) / f.levels.span * typical >= SHOWN * typical**2 for f in frames]
    return found[np.mean(shown, 0) >= QUORUM]


@jit
def _outliers(image: np.ndarray, colours: np.ndarray, noise: Noise, caution: float) -> np.ndarray:
    """(N, 2) row and column."""
    (rows, columns), (shot, read), period = image.shape, noise, len(colours)
    found, n = np.empty((int(image.size * MOST_DEFECTS), 2), np.int64), 0
    suspect = np.zeros(columns, np.bool_)
    rings = np.empty((3, REACH, 2), np.float32)
    for row in range(rows):
        line = image[row]
        above = image[row - period if row >= period else row + period]
        below = image[row + period if row + period < rows else row - period]
        for column in range(columns):  # a loop of its own, so that it vectorises
            value, high, low = line[column], max(above[column], below[column]), min(above[column], below[column])
            gap = max(value - SUSPECT_BRIGHT * max(high, ZERO), SUSPECT_DARK * low - value)
            variance = shot * max(min(value, high), ZERO) + read
            suspect[column] = (gap > 0) & (gap * gap > SUSPECT_SIGMAS * SUSPECT_SIGMAS * variance)
        for column in range(columns):
            if suspect[column] and n < len(found):
                low, high = _survey(image, colours, row, column, rings)
                if _is_fault(line[column], low, high, rings, np.sqrt(shot * max(high, ZERO) + read), caution):
                    found[n, 0], found[n, 1], n = row, column, n + 1
    return found[:n]


@jit
def _survey(image: np.ndarray, colours: np.ndarray, row: int, column: int, rings: np.ndarray) -> tuple[float, float]:
    """The range of a photosite's like neighbours. Fills (colour, ring, 2) `rings` with their sums and counts."""
    period = len(colours)
    own, low, high = colours[row % period, column % period], np.inf, -np.inf
    rings[:] = 0
    for y in range(max(row - REACH, 0), min(row + REACH + 1, image.shape[0])):
        for x in range(max(column - REACH, 0), min(column + REACH + 1, image.shape[1])):
            ring, colour = max(abs(y - row), abs(x - column)) - 1, colours[y % period, x % period]
            if ring >= 0:
                rings[colour, ring, 0] += image[y, x]
                rings[colour, ring, 1] += 1
                if colour == own:
                    low, high = min(low, image[y, x]), max(high, image[y, x])
    return low, high


@jit
def _is_fault(value: float, low: float, high: float, rings: np.ndarray, sigma: float, caution: float) -> bool:
    hot, excess = value > high, max(value - high, low - value)
    overshoot = (OVERSHOOT_OF_RANGE * (high - low) + OVERSHOOT_OF_LEVEL * abs(high)) * (caution if hot else 1)
    if not excess > SIGMAS * sigma + overshoot or (not hot and value > DEAD * low + sigma):
        return False
    # Texture puts a step between the rings as noise does. That excuses only a photosite at white all through a burst.
    scatter = max(sigma, (high - low) / RANGE_SIGMAS) if caution == 1 and value > AT_WHITE else sigma
    for colour in range(3):
        inner, outer = rings[colour, 0], rings[colour, 1]
        if inner[1] and outer[1]:
            step = (inner[0] / inner[1] - outer[0] / outer[1]) * (1 if hot else -1)
            spill = step - SPILL_SIGMAS * scatter * np.sqrt(1 / inner[1] + 1 / outer[1])
            if spill >= (SPILL_BRIGHT if hot else SPILL_DARK) * excess:
                return False
    return True
