"""Telling whether a frame shows stars that drift over the ground. Any other scene has to be left alone."""

from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.align.homography import rescaled
from burstfuse.align.motion import onto_frame
from burstfuse.align.stars import BACKGROUND, POSITION_SIGMA, SAME_PLACE, detail, find_stars, match_stars
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.guides.pairs import Prepared
from burstfuse.guides.pyramid import level_variance
from burstfuse.samples.motion import Motion

# Measured on simulated bursts. `_coarseness` is about 1.2 around sparse stars and up to 2.5 around crowded ones, but
# 1.8 to 30 around the specks of other scenes. `_for_ground` stays under 0.001 by chance, and reaches 0.006 with a strong
# sensor pattern. So the less a scene looks like stars, the more plainly some of it has to stay.
STARS_OVER_GROUND = (1.6, 0.001), (2.6, 0.007)  # the greatest coarseness, and the least evidence
PATCH = 15  # pixels of the thumbnail, over which noise alone makes two misfits differ by about 15%
CLEARLY = 1.3  # twice that


class Drift(NamedTuple):
    over_ground: np.ndarray  # (3, 3) on the reference: how far the sky has moved against the ground
    tripod: bool  # whether the ground stays on the sensor. If not, it is what the frames were aligned on.
    stars: np.ndarray  # (N, 2) in the reference: some that were seen to drift


def find_drift(own: Prepared, mine: Prepared, whole: Motion, targets: np.ndarray) -> Drift | None:
    """`whole` is the frame's motion as one layer, and `targets` are the reference's stars."""
    if (sky := match_stars(find_stars(own.grey), targets, own.guide.frame.header.size)) is None:
        return None
    stars, landing = cv2.perspectiveTransform(sky.stars[None], sky.homography), whole.landing(sky.stars[None])
    there, here = (np.array([_peak(mine.grey, place) for place in places[0]]) for places in (stars, landing))
    lost = here < there / 2
    if np.mean(~lost & (np.linalg.norm(landing - stars, axis=2)[0] > SAME_PLACE)) > 0.5:
        return None  # either motion finds a point: they repeat, like windows
    stays, tripod = _for_ground(own, mine, np.eye(3), sky.homography), True
    if lost.mean() > 0.5:
        tripod = CLEARLY * stays >= _for_ground(own, mine, whole.homography, sky.homography)
    else:  # the frame was aligned on its stars, and may have a ground that this left behind
        coarseness, moved = _coarseness(own, sky.stars), np.linalg.norm(landing - sky.stars, axis=2).mean()
        if moved < POSITION_SIGMA or not any(coarseness < most and stays > least for most, least in STARS_OVER_GROUND):
            return None
    over_ground = sky.homography if tripod else sky.homography @ np.linalg.inv(whole.homography)
    return Drift(over_ground / over_ground[2, 2], tripod, stars[0])


def _for_ground(own: Prepared, mine: Prepared, ground: np.ndarray, sky: np.ndarray) -> float:
    """Nats for each pixel of the thumbnail, from the parts that clearly move with `ground` and not with `sky`."""
    level = own.thumbnail_level
    frame, reference = detail(own.levels[level]), detail(mine.levels[level])
    seen = (onto_frame(reference, rescaled(guess, 1 / (GREY_PITCH * 2**level))) for guess in (ground, sky))
    stays, drifts = (np.square(frame - other) for other in seen)
    gain = cv2.blur(np.nan_to_num(drifts - CLEARLY * stays), (PATCH, PATCH))
    return float(gain.clip(0).mean() / (2 * level_variance(level)))


def _coarseness(own: Prepared, stars: np.ndarray) -> float:
    """Points are as white as noise, while other things hold more contrast at larger scales."""
    fine, coarse = (
        np.median([abs(_detail_around(own.levels[level], star / 2**level)) for star in stars])
        / level_variance(level) ** 0.5
        for level in (0, min(2, len(own.levels) - 1))
    )
    return float(coarse / max(fine, 1e-9))


def _peak(grey: np.ndarray, place: np.ndarray) -> float:
    return float(_detail_around(grey, place)[BACKGROUND // 2, BACKGROUND // 2])


def _detail_around(grey: np.ndarray, place: np.ndarray) -> np.ndarray:
    margin = BACKGROUND // 2
    patch = cv2.getRectSubPix(grey, (BACKGROUND + 2 * margin,) * 2, (place / GREY_PITCH).tolist())
    return detail(patch)[margin:-margin, margin:-margin]
