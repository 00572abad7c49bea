"""Stars that drift over the ground: two layers, each with a motion of its own, and the horizon between them."""

from dataclasses import dataclass

import cv2
import numpy as np

from burstfuse.align.drift import find_drift
from burstfuse.align.homography import rescaled
from burstfuse.align.horizon import sky_region
from burstfuse.align.motion import fine_motion, onto_frame
from burstfuse.align.stars import detail, find_stars, match_stars
from burstfuse.core.parallel import Workers
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.guides.pairs import Prepared, Reference
from burstfuse.guides.pyramid import pyramid
from burstfuse.samples.cloud import BLOCK
from burstfuse.samples.motion import Motion

STACKED = 8  # frames that place the horizon; with more, the reference's own noise is all that is left
STAR_LEVELS = 2  # of the pyramid. Above them the stars are gone.


@dataclass(frozen=True, eq=False)
class Sky:
    """A second layer of a frame, behind the ground."""

    motion: Motion
    region: np.ndarray  # uint8 per block of the reference: 1 for sky, 0 for ground

    def shares(self, ground: Motion) -> tuple[np.ndarray, np.ndarray]:
        """Per block of the frame: whether it shows the ground, and whether it shows sky that the reference shows."""
        return _shares(self.region, ground.homography, self.motion.homography)


def find_layers(
    frames: dict[int, tuple[Exposure, Motion]], reference: Reference, workers: Workers
) -> dict[int, tuple[Motion, Sky | None]]:
    """Each frame's ground and sky, from its motion as one layer. The keys count frames from the reference, in time.

    Only the furthest frame is asked whether there is a sky. If not, the result is empty.
    """
    order = sorted(frames, key=abs, reverse=True)
    with workers.timing("align"):
        (exposure, whole), targets = frames[order[0]], find_stars(reference.usual.grey)
        drift = find_drift(*reference.pair(exposure), whole, targets)
    if drift is None:
        return {}

    def guesses(time: int, own: Prepared) -> tuple[np.ndarray, np.ndarray]:
        """Homographies of the ground and the sky. Stars that are hidden, or have hardly moved, keep their pace."""
        ground = np.eye(3) if drift.tripod else frames[time][1].homography
        if sky := match_stars(find_stars(own.grey), targets, exposure.frame.header.size):
            return ground, sky.homography
        return ground, ground + time / order[0] * (drift.over_ground - np.eye(3)) @ ground

    def both_ways(time: int) -> np.ndarray:
        own, _ = reference.pair(frames[time][0])
        backs = (rescaled(np.linalg.inv(guess), 1 / GREY_PITCH) for guess in guesses(time, own))
        return np.array([onto_frame(detail(own.grey), back) for back in backs])

    def split(time: int) -> tuple[Motion, Sky | None]:
        own, mine = reference.pair(frames[time][0])
        return _split(own, mine, region, *guesses(time, own))

    ground, sky = _mean(workers.each("align", both_ways, order[:STACKED]))
    region = sky_region(reference.usual.grey, ground, sky, drift.stars)
    return dict(zip(order, workers.each("align", split, order), strict=True))


def _mean(pictures: list[np.ndarray]) -> np.ndarray:
    """Of those that are not NaN; 0 where all are."""
    count = sum(np.isfinite(picture).view(np.uint8) for picture in pictures)
    return sum(np.nan_to_num(picture) for picture in pictures) / np.maximum(count, 1)


def _split(
    own: Prepared, mine: Prepared, region: np.ndarray, ground: np.ndarray, sky: np.ndarray
) -> tuple[Motion, Sky | None]:
    below, above = _shares(region, ground, sky)
    sky_motion = _motion_within(own, mine, above, sky, STAR_LEVELS)
    if region.all():
        return sky_motion, None
    return _motion_within(own, mine, below, ground, len(own.levels)), Sky(sky_motion, region)


def _motion_within(own: Prepared, mine: Prepared, blocks: np.ndarray, guess: np.ndarray, levels: int) -> Motion:
    (height, width), scale = own.grey.shape, BLOCK // GREY_PITCH
    inside = blocks.repeat(scale, 0).repeat(scale, 1)[:height, :width]
    return fine_motion(pyramid(np.where(inside, own.grey, np.nan))[:levels], mine.splines, guess, own.texture)


def _shares(region: np.ndarray, *homographies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    flags, border = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    uncovered, seen = (
        cv2.warpPerspective(region, rescaled(matrix, 1 / BLOCK), region.shape[::-1], flags=flags, borderMode=border) > 0
        for matrix in homographies
    )
    return ~uncovered, uncovered & seen
