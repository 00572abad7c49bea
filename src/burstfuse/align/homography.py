"""One homography for a frame: a rough one from features, then a fine one from every tile.

A homography here maps (x, y) in the frame to (x, y) in the reference.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from burstfuse.align.measure import Evidence, steps, times
from burstfuse.guides.pyramid import Thumbnail
from burstfuse.samples.motion import displacement

# How far a handheld camera is expected to stray from a plain shift, for a frame of radius 1. It only matters
# where the picture says little: in near darkness, or with detail in one corner alone.
PRIOR_SIGMA = np.array([0.02, 0.02, 0.3, 0.02, 0.02, 0.3, 0.01, 0.01])
LEAST_MATCHES = 8  # twice what fixes a homography
DISTINCT = 0.8  # Lowe's ratio of the best match's distance to the second best's
INLIER = 1.5  # pixels of the thumbnail, which is as far as the tiles then reach
SEARCHED = 5  # a plain shift is sought up to a fifth of the frame away
NEARER = 0.05  # correlation that the furthest shift forfeits, so that on a repeating pattern the nearest wins
MOST_STRETCH, MOST_PERSPECTIVE = 1.3, 0.3  # across the frame; a wide lens gives both when it swings by about 12 degrees
MOST_TILES = 2500  # eight unknowns need no more
# A tile with less has under twice the gradient of noise, which stripes or a pattern that stay on the sensor can give.
LEAST_INFORMATION = 1.0
STEPS = 3  # the fit is all but linear, so these are for the weights to settle
TILE_RIDGE = 0.3  # a prior of 1.8 pixels, which is as far as one Lucas-Kanade step sees
CAUCHY_WIDTH = 4  # median surprises: 2.35 sigmas, the usual width, which costs 5% of the efficiency in plain noise


def rough_guesses(frame: Thumbnail, reference: Thumbnail) -> Iterator[np.ndarray]:
    """No motion; the best plain shift, which holds in noise that drowns features; and the features' consensus."""
    yield np.eye(3)
    height, width = frame.image.shape
    y, x = height // SEARCHED, width // SEARCHED
    match = cv2.matchTemplate(reference.image, frame.image[y : height - y, x : width - x], cv2.TM_CCOEFF_NORMED)
    dy, dx = np.ogrid[-y : y + 1, -x : x + 1]
    _, _, _, best = cv2.minMaxLoc(match - NEARER * np.hypot(dy, dx) / (x + y))
    yield np.array([[1, 0, best[0] - x], [0, 1, best[1] - y], [0, 0, 1]], float)
    (points, descriptors), (targets, target_descriptors) = frame.features, reference.features
    if descriptors is not None and target_descriptors is not None and len(targets) >= 2:
        pairs = cv2.BFMatcher().knnMatch(descriptors, target_descriptors, 2)
        good = [first for first, second in pairs if first.distance < DISTINCT * second.distance]
        if len(good) >= LEAST_MATCHES:
            here, there = points[[m.queryIdx for m in good]], targets[[m.trainIdx for m in good]]
            matrix, inliers = cv2.findHomography(here, there, cv2.RANSAC, INLIER)
            if matrix is not None and inliers.sum() >= LEAST_MATCHES and is_plausible(matrix, (height, width)):
                yield matrix


def is_plausible(homography: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Whether a hand could have done it between two frames."""
    stretch = np.linalg.svd(homography[:2, :2], compute_uv=False)
    upright, perspective = np.linalg.det(homography[:2, :2]) > 0, abs(homography[2, :2]) @ shape[1::-1]
    modest = stretch[0] < MOST_STRETCH and stretch[1] > 1 / MOST_STRETCH and perspective < MOST_PERSPECTIVE
    return bool(upright and modest)


def rescaled(homography: np.ndarray, factor: float) -> np.ndarray:
    """For pictures `factor` times as large, with the same origin."""
    scale = np.array([factor, factor, 1])
    return homography * scale[:, None] / scale


def refit(homography: np.ndarray, centres: np.ndarray, evidence: Evidence) -> np.ndarray:
    """The homography that most tiles agree with."""
    useful = evidence.information[..., 0] + evidence.information[..., 2] > LEAST_INFORMATION
    if (every := int(useful.sum()) // MOST_TILES) > 1:
        useful &= np.add.outer(np.arange(len(useful)), np.arange(useful.shape[1])) % every == 0
    if not useful.any():
        return homography
    middle = centres[-1, -1].astype(float) / 2
    return fit(homography, middle, centres[useful], evidence.information[useful], evidence.pull[useful])


def fit(
    homography: np.ndarray, middle: np.ndarray, points: np.ndarray, information: np.ndarray, pull: np.ndarray
) -> np.ndarray:
    """Gauss-Newton steps that lose faith in those of the (N, 2) `points` whose `Evidence` is far from the rest."""
    radius = float(np.hypot(*middle))
    to_unit = np.array([[1, 0, -middle[0]], [0, 1, -middle[1]], [0, 0, radius]]) / radius
    from_unit, points = np.linalg.inv(to_unit), points[None]
    x, y = ((cv2.perspectiveTransform(points, homography)[0] - middle) / radius).T
    x, y = x.astype(np.float32), y.astype(np.float32)
    one, zero = np.ones_like(x), np.zeros_like(x)
    across = np.stack([x, y, one, zero, zero, zero, -x * x, -x * y]) * radius
    down = np.stack([zero, zero, zero, x, y, one, -x * y, -y * y]) * radius
    for _ in range(STEPS):
        rest = pull - times(information, displacement(homography, points)[0])
        weight = _robust_weights(information, rest)
        (xx, xy, yy), (rx, ry) = information.T * weight, rest.T * weight
        straying = _straying(to_unit @ homography @ from_unit)
        normal = (across * xx + down * xy) @ across.T + (across * xy + down * yy) @ down.T + np.diag(PRIOR_SIGMA**-2)
        step = np.linalg.solve(normal, across @ rx + down @ ry - straying * PRIOR_SIGMA**-2)
        better = from_unit @ (np.eye(3) + np.append(step, 0).reshape(3, 3)) @ to_unit @ homography
        if not is_plausible(better / better[2, 2], tuple(2 * middle[::-1])):
            break
        homography = better / better[2, 2]
    return homography


def _straying(unit: np.ndarray) -> np.ndarray:
    """(8,) how far a homography lies from what the prior expects. A roll or zoom far beyond the prior was meant."""
    change = similarity(unit / unit[2, 2]) - 1
    meant = 1 + change * abs(change) ** 2 / (abs(change) ** 2 + PRIOR_SIGMA[0] ** 2)
    rest = unit @ np.linalg.inv([[meant.real, -meant.imag, 0], [meant.imag, meant.real, 0], [0, 0, 1]])
    return (rest / rest[2, 2] - np.eye(3)).ravel()[:8]


def similarity(homography: np.ndarray) -> complex:
    """Its zoom and roll, as the modulus and the angle of one number."""
    return complex(homography[0, 0] + homography[1, 1], homography[1, 0] - homography[0, 1]) / 2


def _robust_weights(information: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Cauchy weights for (N,) tiles, from the pull that a fit leaves unexplained."""
    _, surprise = steps(information, rest, TILE_RIDGE)
    median = np.partition(surprise, len(surprise) // 2)[len(surprise) // 2]
    return 1 / (1 + surprise / (CAUCHY_WIDTH * max(median, 1)))
