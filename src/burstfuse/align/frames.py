"""The second stage: where each frame lies against the reference, and how bright it is."""

from dataclasses import dataclass

import cv2
import numpy as np

from burstfuse.align import homography, motion
from burstfuse.align.light import light_ratio
from burstfuse.align.sky import Sky, find_layers
from burstfuse.align.stars import find_stars, match_stars
from burstfuse.core.parallel import Workers
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.guides.pairs import Prepared, Reference
from burstfuse.samples.motion import Motion

MOST_REFERENCES = 3  # that are tried when most frames turn out not to match one
CHANCE = 7  # the best likeness that noise alone gives is below this over the root of the pixels
LEAST_LIKENESS = 0.4  # correlation of the aligned thumbnails, below which a frame shows something else
NEARLY_RIGHT = 0.3  # natural log of a ratio of light, within which both frames clip in much the same places
CLIPPED = 0.05  # share of a pixel's blocks; fewer change its light by less than noise does
WIDEST_BRACKET = 2**16  # a whole sensor's range; tags that claim more are wrong


@dataclass(frozen=True, eq=False)
class Aligned:
    index: int  # in the burst
    exposure: Exposure  # with its light measured on the pixels
    motion: Motion
    sky: Sky | None = None  # where stars drift over the ground, whose motion is the one above


def align(exposures: dict[int, Exposure], references: list[int], workers: Workers) -> list[Aligned]:
    """The frames that show the same scene, led by the first of the `references` that most of them match."""
    best: list[Aligned] = []
    for lead in references[:MOST_REFERENCES]:
        best = max(best, _align_to(exposures, lead, workers), key=len)
        if 2 * len(best) >= len(exposures):  # or else the sharpest frame may itself be the stranger
            break
    return best


def _align_to(exposures: dict[int, Exposure], lead: int, workers: Workers) -> list[Aligned]:
    first, others = exposures[lead], [index for index in exposures if index != lead]
    frames = [Aligned(lead, first, Motion.still(first.frame.header.size))]
    if not others:
        return frames
    with workers.timing("align"):
        reference = Reference(first)

    def one(index: int) -> tuple[Exposure, Motion] | None:
        light = exposures[index].frame.header.settings.light_over(first.frame.header.settings)
        return register(exposures[index].relit(float(np.clip(light, 1 / WIDEST_BRACKET, WIDEST_BRACKET))), reference)

    found = {n - lead: frame for n, frame in zip(others, workers.each("align", one, others), strict=True) if frame}
    layers = find_layers(found, reference, workers) if found else {}
    for time, (exposure, whole) in found.items():
        frames.append(Aligned(lead + time, exposure, *layers.get(time, (whole, None))))
    return frames


def register(exposure: Exposure, reference: Reference) -> tuple[Exposure, Motion] | None:
    """The frame at its measured light, and its motion. None for a frame of something else."""
    own, mine = reference.pair(exposure)
    rough, likeness = motion.rough_homography(own.thumbnail, mine.thumbnail)
    if likeness < LEAST_LIKENESS and not (own.is_blank() and mine.is_blank()):
        # Stars are lost in a thumbnail, and no one motion suits both them and the ground.
        if not (stars := match_stars(find_stars(own.grey), find_stars(mine.grey), exposure.frame.header.size)):
            return None
        rough = homography.rescaled(stars.homography, 1 / (GREY_PITCH * 2**own.thumbnail_level))
    elif likeness < CHANCE / own.thumbnail.image.size**0.5:
        rough = np.eye(3)
    for _ in range(2):  # a wrong ratio also clips the two in different places
        ratio = _light_ratio(own, mine, rough)
        if ratio != 1:
            exposure = exposure.relit(exposure.light * ratio)
            own, mine = reference.pair(exposure)
        if abs(np.log(ratio)) < NEARLY_RIGHT:
            break
    rough = homography.rescaled(rough, GREY_PITCH * 2**own.thumbnail_level)
    return exposure, motion.fine_motion(own.levels, mine.splines, rough, own.texture)


def _light_ratio(own: Prepared, mine: Prepared, rough: np.ndarray) -> float:
    frame, reference = (cv2.merge([p.guide.colour[..., 1], p.guide.clipped]) for p in (own, mine))
    level = 1
    while level < own.thumbnail_level:
        frame, reference, level = cv2.pyrDown(frame), cv2.pyrDown(reference), level + 1
    reference = motion.onto_frame(reference, homography.rescaled(rough, 2.0 ** (own.thumbnail_level - level)))
    return light_ratio(frame[..., 0], np.nan_to_num(reference[..., 0]), frame[..., 1] + reference[..., 1] < CLIPPED)
