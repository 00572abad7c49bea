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

MOST_FRAMES = 8
MOST_DEFECTS = 0.02  # share of the sensor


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
    caution = 1.0 if len(frames) > 2 else 2.5  # with no other frames to ask, fine sparkle has to get the benefit
    found, rising = _outliers(mean, colours, np.float32(shot), np.float32(read), caution, int(mean.size * MOST_DEFECTS))
    rows, columns = found.T
    votes = np.zeros(len(found))
    for frame in frames:  # a glint in one frame also stands out in the mean
        plane = frame.levels.counts[..., 0]
        step = plane[rows, columns] - like_neighbours(plane, found, len(colours))
        votes += np.where(rising, step, -step) >= 0.3 * frame.levels.span * abs(
            mean[rows, columns] - like_neighbours(mean, found, len(colours))
        )
    return found[votes >= 0.6 * len(frames)]


@jit
def _outliers(
    image: np.ndarray, colours: np.ndarray, shot: np.float32, read: np.float32, caution: float, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Places, and whether each is too bright rather than too dark."""
    rows, columns = image.shape
    period = len(colours)
    found, rising = np.empty((most, 2), np.int64), np.empty(most, np.bool_)
    suspect = np.zeros(columns, np.bool_)
    sums = np.empty((3, 2, 2), np.float32)  # per colour, for the ring next to the pixel and the one beyond
    n = 0
    for row in range(rows):
        line = image[row]
        above = image[row - period if row >= period else row + period]
        below = image[row + period if row + period < rows else row - period]
        for column in range(columns):
            value, most_near, least_near = (
                line[column],
                max(above[column], below[column]),
                min(above[column], below[column]),
            )
            gap = max(value - np.float32(1.3) * max(most_near, np.float32(0)), np.float32(0.5) * least_near - value)
            suspect[column] = (gap > 0) & (
                gap * gap > np.float32(4) * (shot * max(min(value, most_near), np.float32(0)) + read)
            )
        for column in range(columns):
            if not suspect[column] or n == most:
                continue
            value, own = line[column], colours[row % period, column % period]
            low, high = np.float32(np.inf), np.float32(-np.inf)
            sums[:] = 0
            for y in range(max(row - 2, 0), min(row + 3, rows)):
                for x in range(max(column - 2, 0), min(column + 3, columns)):
                    ring = max(abs(y - row), abs(x - column)) - 1
                    if ring >= 0:
                        colour = colours[y % period, x % period]
                        sums[colour, ring, 0] += image[y, x]
                        sums[colour, ring, 1] += 1
                        if colour == own:
                            low, high = min(low, image[y, x]), max(high, image[y, x])
            sign = 1 if value > high else -1
            excess, sigma = max(value - high, low - value), np.sqrt(shot * max(high, np.float32(0)) + read)
            if not excess > 3.5 * sigma + (caution if sign > 0 else 1) * (0.7 * (high - low) + 0.25 * abs(high)) or (
                sign < 0 and value > 0.2 * low + sigma
            ):
                continue
            spill = np.float32(-np.inf)
            for colour in range(3):
                inner, outer = sums[colour, 0], sums[colour, 1]
                if inner[1] and outer[1]:
                    step = sign * (inner[0] / inner[1] - outer[0] / outer[1])
                    spill = max(spill, step - 2 * sigma * np.sqrt(1 / inner[1] + 1 / outer[1]))
            if spill < (0.03 if sign > 0 else 0.2) * excess:
                found[n, 0], found[n, 1], rising[n] = row, column, sign > 0
                n += 1
    return found[:n], rising[:n]
