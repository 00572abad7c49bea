"""Finding points of light, and the motion that takes one picture's onto another's. Positions are on the sensor."""

from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.align.homography import fit
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.samples.motion import displacement

STAR_SIGMA = 0.6  # grey pixels: with the guide's own filter, a matched filter for stars of 1 to 2.5 pixels' sigma
BACKGROUND = 9  # grey pixels across, of which such a star fills a tenth
CELL = 4  # grey pixels: the detail around a point is the median of 5 x 5 such cells, most of which hold no star
LEAST_CONTRAST = 2.5  # sigmas of that detail. Noise reaches it too, but its peaks find no common motion.
LEAST_DETAIL = 0.05  # a seventh of what noise gives; less is a clipped or padded place
RING = 3 * np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
ROUND = 2 / 3  # of its peak: a point is dimmer than this all around the ring, and a line is not
BRIGHTEST = 60  # among so few, ten true pairs are more than chance
MOST_STARS = 400  # more add chance pairs faster than true ones
POSITION_SIGMA = 0.7  # pixels, between two sightings of a star at the least contrast
SAME_PLACE = 2 * POSITION_SIGMA

REACH = 0.25  # of the frame's radius: how far a star is sought, which is 50 minutes of sky at 24 mm
WIDEST_ROLL = np.radians(10)  # the sky turns so far in 40 minutes
BINS = 200  # along the radius, unless that is finer than positions are known. Perspective blurs finer ones.
SIGNIFICANCE = 21  # nats: a million shifts and rolls are tried, and chance wins once in a thousand bursts
GROWTH = 3  # rounds of pairing and fitting, by which a shift and a roll grow into a homography


class Match(NamedTuple):
    homography: np.ndarray  # from the frame to the reference
    stars: np.ndarray  # (N, 2) in the frame: those that follow it


def detail(grey: np.ndarray) -> np.ndarray:
    """What a stabilised grey picture holds at the size of a star."""
    return cv2.GaussianBlur(grey, (3, 3), STAR_SIGMA) - cv2.blur(grey, (BACKGROUND, BACKGROUND))


def find_stars(grey: np.ndarray) -> np.ndarray:
    """(N, 2) float32 (x, y) of the round peaks that stand out most from their surroundings."""
    fine, margin = detail(grey), RING.max()
    cells = cv2.resize(abs(fine), None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
    sigma = np.maximum(cv2.medianBlur(cells, 5) * (np.pi / 2) ** 0.5, LEAST_DETAIL)
    least = cv2.resize(LEAST_CONTRAST * sigma, fine.shape[::-1])
    peaks = (fine > least) & (fine == cv2.dilate(fine, np.ones((5, 5))))
    y, x = np.add(np.nonzero(peaks[margin:-margin, margin:-margin]), margin)
    contrast = fine[y, x] / least[y, x] * (fine[y + RING[:, :1], x + RING[:, 1:]].max(0) < ROUND * fine[y, x])
    best = np.argsort(-contrast, kind="stable")[: min(np.count_nonzero(contrast), MOST_STARS)]
    y, x = y[best], x[best]
    before, after = np.stack([fine[y, x - 1], fine[y - 1, x]], 1), np.stack([fine[y, x + 1], fine[y + 1, x]], 1)
    curvature = np.maximum(2 * fine[y, x, None] - before - after, LEAST_DETAIL)
    return (GREY_PITCH * (np.stack([x, y], 1) + (after - before) / (2 * curvature))).astype(np.float32)


def match_stars(stars: np.ndarray, targets: np.ndarray, size: tuple[int, int]) -> Match | None:
    """The motion that most of a frame's `stars` share, if they are more than chance would pair with `targets`.

    A few bright stars would drown among many faint peaks, and a few of many equal ones would not be the same in both.
    So the brightest are tried first, and then all.
    """
    middle = np.array(size[::-1]) / 2
    for count in (BRIGHTEST, MOST_STARS):
        mine, theirs = stars[:count], targets[:count]
        match = _match(mine, theirs, middle)
        if match and np.linalg.norm(displacement(match.homography, match.stars[None]), axis=2).mean() < POSITION_SIGMA:
            # What stays on the sensor is a warm pixel, or a lamp seen from a tripod.
            still = _distances(mine, theirs) < SAME_PLACE
            match = _match(mine[~still.any(1)], theirs[~still.any(0)], middle)
        if match:
            return match
    return None


def _match(stars: np.ndarray, targets: np.ndarray, middle: np.ndarray) -> Match | None:
    pitch = max(float(np.hypot(*middle)) / BINS, SAME_PLACE)
    if (homography := _vote(stars, targets, complex(*middle), pitch)) is None:
        return None
    for _ in range(GROWTH):
        distances = _distances(cv2.perspectiveTransform(stars[None], homography)[0], targets)
        paired = distances.min(1) < 2 * pitch
        if not paired.any():
            return None
        points, moves = stars[paired], targets[distances[paired].argmin(1)] - stars[paired]
        information = np.tile(np.array([1, 0, 1], np.float32) / POSITION_SIGMA**2, (len(points), 1))
        homography = fit(homography, middle, points, information, moves / POSITION_SIGMA**2)
    return Match(homography, points)


def _distances(stars: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return abs(_complex(stars)[:, None] - _complex(targets))


def _complex(points: np.ndarray) -> np.ndarray:
    return points[:, 0] + 1j * points[:, 1]


def _vote(stars: np.ndarray, targets: np.ndarray, middle: complex, pitch: float) -> np.ndarray | None:
    """A Hough transform, in which each pair within reach votes for its shift under each roll about the `middle`."""
    mine, theirs = np.nonzero(_distances(stars, targets) < REACH * abs(middle))
    starts, ends = (_complex(stars)[mine] - middle) / pitch, (_complex(targets)[theirs] - middle) / pitch
    half, steps = int((REACH + WIDEST_ROLL) * abs(middle) / pitch) + 2, int(WIDEST_ROLL * abs(middle) / pitch / 2)
    best, most = None, 0.0
    for roll in sorted(np.exp(1j * np.linspace(-WIDEST_ROLL, WIDEST_ROLL, 2 * steps + 1)), key=lambda z: -z.real):
        shifts = ends - roll * starts + complex(half, half)
        bins = np.bincount(shifts.imag.astype(int) * 2 * half + shifts.real.astype(int), minlength=4 * half * half)
        votes = cv2.boxFilter(bins.reshape(2 * half, -1).astype(np.float32), -1, (2, 2), normalize=False)
        _, count, _, (x, y) = cv2.minMaxLoc(votes)
        if count > most:
            most, best = count, (roll, x, y, float(cv2.getRectSubPix(votes, (half // 2, half // 2), (x, y)).mean()))
    if best is None:
        return None
    roll, x, y, chance = best
    if most * np.log(most / chance) - most + chance < SIGNIFICANCE:  # Chernoff's bound on Poisson's tail
        return None
    shift = complex(x - half, y - half) * pitch + middle - roll * middle
    return np.array([[roll.real, -roll.imag, shift.real], [roll.imag, roll.real, shift.imag], [0, 0, 1]])
