"""Which frames count, and which of them leads."""

import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from burstfuse.core.frame import Frame
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import DETAIL_NOISE, Guide, detail_energy, grey_world, make_guide, stabilised

SAME_EXPOSURE = 1.25  # frames within this factor of each other are not steps of a bracket
# Sharpness is measured on strips of a large frame, tall enough that shake leaves most of their content the same.
SHARPNESS_PIXELS, STRIPS, LEAST_STRIP = 4_000_000, 5, 200
CHECKSUM_ROWS = 16  # noise makes any of them differ; frames that agree in these are compared in full
EVERY = 7  # rows and columns that are read for a mean; shares no factor with any pattern's period


def find_copies(frames: Sequence[Frame], keep: int) -> dict[int, int]:
    """Each frame that repeats another, and which: a copy's noise does not average out. `keep` is no copy."""
    originals: dict[int, list[int]] = {}
    copies = {}
    for index in sorted(range(len(frames)), key=lambda index: index != keep):
        counts = frames[index].levels.counts
        alike = originals.setdefault(zlib.crc32(counts[:: -(-len(counts) // CHECKSUM_ROWS)].tobytes()), [])
        same = [other for other in alike if np.array_equal(frames[other].levels.counts, counts)]
        if same:
            copies[index] = same[0]
        else:
            alike.append(index)
    return copies


def rank_references(exposures: dict[int, Exposure], workers: Workers) -> list[int]:
    """Best first: those of the middle exposure by their sharpness, then the rest."""
    indices = list(exposures)
    middle = [indices[n] for n in middle_exposures([exposure.frame for exposure in exposures.values()])]
    if len(middle) > 1:
        balance = grey_world(exposures[middle[0]].frame)
        scores = workers.each("choose", lambda index: sharpness(exposures[index], balance), middle)
        middle = [index for _, index in sorted(zip(scores, middle, strict=True), key=lambda pair: -pair[0])]
    return middle + [index for index in indices if index not in middle]


def middle_exposures(frames: Sequence[Frame]) -> list[int]:
    """The frames of the median exposure, by their settings or, if those are missing, by their brightness."""
    if all(frame.header.settings.exposure_s for frame in frames):
        lights = np.array([frame.header.settings.light_over(frames[0].header.settings) for frame in frames])
    else:
        levels = [frame.levels for frame in frames]
        means = [(each.counts[::EVERY, ::EVERY].mean() - each.black) / each.span for each in levels]
        lights = np.maximum(means, 1e-9)
    middle = np.sort(lights)[(len(lights) - 1) // 2]
    return np.flatnonzero(abs(np.log(lights / middle)) < np.log(SAME_EXPOSURE)).tolist()


def sharpness(exposure: Exposure, balance: np.ndarray) -> float:
    """The share of a frame's detail that is fine rather than coarse, noise aside."""
    fine, coarse = np.mean([_details(make_guide(part, balance)) for part in _strips(exposure)], 0)
    # Dividing by the coarse detail cancels changes of light, and most changes of framing. 1 is the noise's variance.
    return float((fine - DETAIL_NOISE) / (coarse + 1))


def _strips(exposure: Exposure) -> list[Exposure]:
    (height, width), period = exposure.frame.header.size, len(exposure.frame.colours)
    rows, pitch = max(SHARPNESS_PIXELS // (STRIPS * width), LEAST_STRIP), height // (STRIPS * period) * period
    if rows >= pitch:
        return [exposure]
    first = (pitch - rows) // (2 * period) * period
    return [exposure.cropped(Window(first + n * pitch, 0, rows, width)) for n in range(STRIPS)]


def _details(guide: Guide) -> tuple[float, float]:
    grey = stabilised(guide.grey, *guide.grey_noise)
    return detail_energy(grey).mean(), detail_energy(cv2.pyrDown(cv2.pyrDown(grey))).mean()
