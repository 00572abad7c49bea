"""Which frames count, and which of them leads."""

import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from burstfuse.core.frame import Frame
from burstfuse.core.parallel import Workers
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import DETAIL_NOISE, Guide, detail_energy, grey_world, make_guide, stabilised

SAME_EXPOSURE = 1.25  # frames within this factor of each other are not steps of a bracket


def find_copies(frames: Sequence[Frame], keep: int) -> dict[int, int]:
    """Each frame that repeats another, and which: a copy's noise does not average out. `keep` is no copy."""
    originals: dict[int, list[int]] = {}
    copies = {}
    for index in sorted(range(len(frames)), key=lambda index: index != keep):
        counts = frames[index].levels.counts
        alike = originals.setdefault(zlib.crc32(counts[::16].tobytes()), [])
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
        scores = workers.each("choose", lambda index: sharpness(make_guide(exposures[index], balance)), middle)
        middle = [index for _, index in sorted(zip(scores, middle, strict=True), key=lambda pair: -pair[0])]
    return middle + [index for index in indices if index not in middle]


def middle_exposures(frames: Sequence[Frame]) -> list[int]:
    """The frames of the median exposure, by their settings or, if those are missing, by their brightness."""
    if all(frame.header.settings.exposure_s for frame in frames):
        lights = np.array([frame.header.settings.light_over(frames[0].header.settings) for frame in frames])
    else:
        means = [(frame.levels.counts[::7, ::7].mean() - frame.levels.black) / frame.levels.span for frame in frames]
        lights = np.maximum(means, 1e-9)
    middle = np.sort(lights)[(len(lights) - 1) // 2]
    return np.flatnonzero(abs(np.log(lights / middle)) < np.log(SAME_EXPOSURE)).tolist()


def sharpness(guide: Guide) -> float:
    """The share of a frame's detail that is fine rather than coarse, noise aside."""
    grey = stabilised(guide.grey, *guide.grey_noise)
    fine = detail_energy(grey).mean() - DETAIL_NOISE
    coarse = detail_energy(cv2.pyrDown(cv2.pyrDown(grey))).mean()
    # Dividing by the coarse detail cancels changes of light, and most changes of framing.
    return float(fine / (coarse + 1))
