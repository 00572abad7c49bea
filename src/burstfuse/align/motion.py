"""Aligning one frame to the reference, from coarse to fine."""

from functools import partial

import cv2
import numpy as np

from burstfuse.align import homography as planar
from burstfuse.align.flow import better_of, residual_flow
from burstfuse.align.measure import TINY, measure, tile_centres
from burstfuse.core.resample import resampled
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.guides.pyramid import Thumbnail, level_variance, spline
from burstfuse.samples.motion import Motion, displacement

ALIASING = 0.015  # the share of fine texture that can come through the pyramid as moire; chosen, not derived
SETTLED = 0.04  # pixels of a level: after so small a step, a second would change nothing
CONVINCING = 0.97  # a likeness that spares the search for features
POLISHES = 3  # steps of about a pixel each
THUMBNAIL_NOISE = 1e-3  # a variance so low that each tile goes by its own misfit
BOLDER = 0.95  # share of the best guess's unlikeness that a later guess has to get under
LEAST_OVERLAP = 0.25  # of the frame; less may look alike by chance
DOUBTFUL_FLOW = 0.5  # pixels of a level; less cannot have jumped to the next period of a pattern


def rough_homography(frame: Thumbnail, reference: Thumbnail) -> tuple[np.ndarray, float]:
    """On the thumbnails, with its `likeness`. Each guess is polished; a bolder one has to be clearly better."""
    centres, best, highest = tile_centres(frame.image.shape), np.eye(3), -1.0
    target = spline(reference.image)
    for number, guess in enumerate(planar.rough_guesses(frame, reference)):
        for _ in range(POLISHES):
            evidence = measure(frame.image, target, displacement(guess, centres), THUMBNAIL_NOISE)
            guess = planar.refit(guess, centres, evidence)
        score = likeness(frame.image, reference.image, guess)
        if 1 - score < BOLDER * (1 - highest):
            best, highest = guess, score
        if number and highest > CONVINCING:
            break
    return best, highest


def likeness(frame: np.ndarray, reference: np.ndarray, homography: np.ndarray) -> float:
    """The correlation of two pictures of mean 0, where they overlap."""
    seen = onto_frame(reference, homography)
    a, b = frame[np.isfinite(seen)], seen[np.isfinite(seen)]
    return float(a @ b / np.sqrt((a @ a) * (b @ b) + TINY)) if a.size > LEAST_OVERLAP * frame.size else -1.0


def onto_frame(image: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """A picture of the reference as the frame would see it; NaN where it cannot."""
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, homography, image.shape[1::-1], flags=flags, borderValue=(np.nan,) * 4)


def fine_motion(frame: list[np.ndarray], reference: list[np.ndarray], rough: np.ndarray, texture: np.ndarray) -> Motion:
    """From pyramids whose noise variances add up to 1 at level 0; the reference's as splines.

    `rough` is on sensor positions. `texture` maps the local variance of the frame's mosaic, in the same units.
    """
    top = len(frame) - 1
    homography = planar.rescaled(rough, 1 / (GREY_PITCH * 2**top))
    flow, moire = np.zeros_like(tile_centres(frame[top].shape)), [texture]
    for image in frame:
        moire.append(cv2.resize(moire[-1], tile_centres(image.shape).shape[1::-1], interpolation=cv2.INTER_AREA))
    for level in range(top, -1, -1):
        centres = tile_centres(frame[level].shape)
        if level < top:
            homography = planar.rescaled(homography, 2)
            flow = 2 * resampled(flow, centres.shape, 0.5)
        aliasing = ALIASING * moire[level + 1]
        look = partial(measure, frame[level], reference[level], variance=level_variance(level), aliasing=aliasing)
        plane = displacement(homography, centres)
        for attempt in range(2):
            evidence = look(plane + flow)
            if attempt == 0 and abs(flow).max() > DOUBTFUL_FLOW:  # a repeating pattern may have fooled the level above
                evidence = better_of(look(plane), evidence)
            homography = planar.refit(homography, centres, evidence)
            before, plane = plane + flow, displacement(homography, centres)
            flow = residual_flow(evidence, plane)
            if np.square(plane + flow - before).mean() < SETTLED**2:
                break
    return Motion(planar.rescaled(homography, GREY_PITCH), flow * GREY_PITCH)
