"""Stars that drift over the ground: two layers, each with a motion of its own, and the horizon between them."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.align.homography import rescaled
from burstfuse.align.horizon import ground_evidence, sky_region
from burstfuse.align.motion import fine_motion, onto_frame
from burstfuse.align.stars import POSITION_SIGMA, Match, detail, find_stars, match_stars
from burstfuse.core.parallel import Workers
from burstfuse.core.resample import sample_at
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.guides.pairs import Prepared, Reference
from burstfuse.guides.pyramid import level_variance, pyramid
from burstfuse.samples.cloud import BLOCK, MESH_PITCH
from burstfuse.samples.motion import Motion

STACKED = 8  # frames that place the horizon; with more, the reference's own noise is all that is left
STAR_LEVELS = 2  # of the pyramid. Above them the stars are gone.
LEAST_GROUND = 0.01  # share of the picture that has to show that it stays
PLAIN = 5  # nats in one pixel of a thumbnail, which chance gives to fewer than one in a thousand


@dataclass(frozen=True, eq=False)
class Sky:
    """A second layer of a frame, behind the ground."""

    motion: Motion
    region: np.ndarray  # uint8 per block of the reference: 1 for sky, 0 for ground

    def shares(self, ground: Motion) -> tuple[np.ndarray, np.ndarray]:
        """Per block of the frame: whether it shows the ground, and whether it shows sky that the reference shows."""
        above, seen = (_seen_from(self.region, motion.homography) for motion in (ground, self.motion))
        return above == 0, above & seen > 0


class Night:
    """Looks for a sky in a burst whose frames have been aligned as one layer."""

    def __init__(self, reference: Reference, lead: int, frames: dict[int, tuple[Exposure, Motion]]) -> None:
        self.reference, self.lead, self.frames = reference, lead, frames
        self.size, self.stars = reference.exposure.frame.header.size, find_stars(reference.usual.grey)

    def layers(self, workers: Workers) -> dict[int, tuple[Motion, Sky | None]]:
        """Each frame's ground and sky. Empty for any other scene, which only the frame furthest in time is asked."""
        order = sorted(self.frames, key=lambda index: -abs(index - self.lead))
        with workers.timing("align"):
            drift = self._drift(order[0])
        if drift is None:
            return {}
        stacks = sum(workers.each("align", lambda index: self._both_ways(index, drift), order[:STACKED]))
        with np.errstate(invalid="ignore"):
            ground, sky = stacks[:2] / stacks[2:]
        region = sky_region(detail(self.reference.usual.grey), ground, sky, drift.stars)
        return dict(zip(order, workers.each("align", lambda i: self._split(i, drift, region), order), strict=True))

    def _drift(self, index: int) -> "_Drift | None":
        exposure, whole = self.frames[index]
        own, mine = self.reference.pair(exposure)
        if (sky := match_stars(find_stars(own.grey), self.stars, self.size)) is None:
            return None
        still = _share_of_ground(own, mine, np.eye(3), sky.homography)
        followed = _follows(whole, sky)
        if followed and still < LEAST_GROUND:
            return None
        tripod = followed or still + LEAST_GROUND > _share_of_ground(own, mine, whole.homography, sky.homography)
        over_ground = sky.homography @ np.linalg.inv(np.eye(3) if tripod else whole.homography)
        step = (over_ground / over_ground[2, 2] - np.eye(3)) / (index - self.lead)
        return _Drift(step, tripod, cv2.perspectiveTransform(sky.stars[None], sky.homography)[0])

    def _guesses(self, index: int, own: Prepared, drift: "_Drift") -> tuple[np.ndarray, np.ndarray]:
        """Homographies of the ground and the sky. Stars that are hidden, or have hardly moved, keep their pace."""
        ground = np.eye(3) if drift.tripod else self.frames[index][1].homography
        sky = match_stars(find_stars(own.grey), self.stars, self.size)
        return ground, sky.homography if sky else (np.eye(3) + (index - self.lead) * drift.step) @ ground

    def _both_ways(self, index: int, drift: "_Drift") -> np.ndarray:
        """(4, H/2, W/2) a frame's detail on the reference, moved as ground and as sky; then where it has any."""
        own, _ = self.reference.pair(self.frames[index][0])
        fine, guesses = detail(own.grey), self._guesses(index, own, drift)
        moved = np.array([onto_frame(fine, rescaled(np.linalg.inv(guess), 1 / GREY_PITCH)) for guess in guesses])
        return np.concatenate([np.nan_to_num(moved), ~np.isnan(moved)])

    def _split(self, index: int, drift: "_Drift", region: np.ndarray) -> tuple[Motion, Sky | None]:
        own, mine = self.reference.pair(self.frames[index][0])
        ground, sky = self._guesses(index, own, drift)
        above = _seen_from(region, ground)
        sky_motion = _motion_within(own, mine, above & _seen_from(region, sky), sky, STAR_LEVELS)
        if region.all():
            return sky_motion, None
        return _motion_within(own, mine, 1 - above, ground, len(own.levels)), Sky(sky_motion, region)


class _Drift(NamedTuple):
    step: np.ndarray  # (3, 3) what each frame adds to the homography of the sky against the ground
    tripod: bool  # whether the ground stays on the sensor. If not, the frames' motions are the ground's.
    stars: np.ndarray  # (N, 2) in the reference: some that were seen to drift


def _follows(motion: Motion, sky: Match) -> bool:
    stars = sky.stars[None]
    landing = cv2.perspectiveTransform(stars, motion.homography) + sample_at(motion.flow, stars / MESH_PITCH)
    errors = np.linalg.norm(landing - cv2.perspectiveTransform(stars, sky.homography), axis=2)
    return bool(np.percentile(errors, 75) < 2 * POSITION_SIGMA)


def _share_of_ground(own: Prepared, mine: Prepared, ground: np.ndarray, sky: np.ndarray) -> float:
    """How much of the thumbnail plainly moves with `ground`, and not with `sky`."""
    level = own.thumbnail_level
    frame, reference = detail(own.levels[level]), detail(mine.levels[level])
    seen = [onto_frame(reference, rescaled(guess, 1 / (GREY_PITCH * 2**level))) for guess in (ground, sky)]
    evidence = cv2.blur(ground_evidence(frame, *seen, level_variance(level)), (5, 5)) * 25
    misfit = cv2.blur(np.nan_to_num(np.square(frame - seen[0])), (5, 5)) * 25 / level_variance(level)
    return float(np.mean(evidence > PLAIN + misfit))


def _motion_within(own: Prepared, mine: Prepared, blocks: np.ndarray, guess: np.ndarray, levels: int) -> Motion:
    (height, width), scale = own.grey.shape, BLOCK // GREY_PITCH
    inside = blocks.repeat(scale, 0).repeat(scale, 1)[:height, :width]
    return fine_motion(pyramid(np.where(inside, own.grey, np.nan))[:levels], mine.splines, guess, own.texture)


def _seen_from(region: np.ndarray, homography: np.ndarray) -> np.ndarray:
    flags, matrix = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, rescaled(homography, 1 / BLOCK)
    return cv2.warpPerspective(region, matrix, region.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
