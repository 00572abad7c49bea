"""Telling whether a frame shows stars that drift over the ground. Any other scene has to be left alone."""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.align.homography import rescaled
from burstfuse.align.measure import TINY
from burstfuse.align.motion import onto_frame
from burstfuse.align.stars import BACKGROUND, POSITION_SIGMA, SAME_PLACE, detail, find_stars, match_stars
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.guides.pairs import Prepared
from burstfuse.guides.pyramid import level_variance
from burstfuse.samples.motion import Motion

MOST = 0.5  # of the stars. In simulated bursts that have none, a frame's motion loses under a fifth of the specks.
PATCH = 15  # pixels of the thumbnail, over which noise alone makes two misfits differ by about 15%
CLEARLY = 1.3  # times the misfit: twice that
PLAINLY = 2.0  # times the misfit: more than a sensor's pattern gives, unless it is as strong as the noise
LEAST_GROUND = 0.003  # nats for each pixel of the thumbnail; chance gave up to a third of that in simulated bursts
COARSE_LEVEL = 2  # four times the size of a star
SURELY_STARS, PERHAPS_STARS = 1.35, 2.0  # simulated stars have a `_coarseness` of 1 to 1.3, other specks 1.45 and up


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
    if np.mean(~lost & (np.linalg.norm(landing - stars, axis=2)[0] > SAME_PLACE)) > MOST:
        return None  # either motion finds a point: they repeat, like windows
    for_ground, tripod = partial(_for_ground, own, mine, sky.homography), True
    if lost.mean() > MOST:
        tripod = CLEARLY * for_ground(np.eye(3), CLEARLY) >= for_ground(whole.homography, CLEARLY)
    else:  # the frame was aligned on its stars, and may have a ground that this left behind
        moved, coarseness = np.linalg.norm(landing - sky.stars, axis=2).mean(), _coarseness(own, sky.stars)
        if moved < POSITION_SIGMA or coarseness > PERHAPS_STARS:
            return None
        if for_ground(np.eye(3), CLEARLY if coarseness < SURELY_STARS else PLAINLY) < LEAST_GROUND:
            return None
    over_ground = sky.homography if tripod else sky.homography @ np.linalg.inv(whole.homography)
    return Drift(over_ground / over_ground[2, 2], tripod, stars[0])


def _for_ground(own: Prepared, mine: Prepared, sky: np.ndarray, ground: np.ndarray, times: float) -> float:
    """Nats for each pixel of the thumbnail, from the parts where `sky` misfits over so many `times` as `ground`."""
    level = own.thumbnail_level
    frame, reference = detail(own.levels[level]), detail(mine.levels[level])
    seen = (onto_frame(reference, rescaled(guess, 1 / (GREY_PITCH * 2**level))) for guess in (ground, sky))
    stays, drifts = (np.square(frame - other) for other in seen)
    gain = cv2.blur(np.nan_to_num(drifts - times * stays), (PATCH, PATCH))
    return float(gain.clip(0).mean() / (2 * level_variance(level)))


def _coarseness(own: Prepared, stars: np.ndarray) -> float:
    """Points are as white as noise, while other things hold more contrast at larger scales."""
    fine, coarse = (
        np.median([abs(_detail_around(own.levels[level], star / 2**level)) for star in stars])
        / level_variance(level) ** 0.5
        for level in (0, min(COARSE_LEVEL, len(own.levels) - 1))
    )
    return float(coarse / max(fine, TINY))


def _peak(grey: np.ndarray, place: np.ndarray) -> float:
    return float(_detail_around(grey, place)[BACKGROUND // 2, BACKGROUND // 2])


def _detail_around(grey: np.ndarray, place: np.ndarray) -> np.ndarray:
    margin = BACKGROUND // 2
    patch = cv2.getRectSubPix(grey, (BACKGROUND + 2 * margin,) * 2, (place / GREY_PITCH).tolist())
    return detail(patch)[margin:-margin, margin:-margin]
