"""Following a subject that moved too far, or turned too much, for the flow: a wheel, a hand, a bird.

A frame has one mesh, which cannot tear. So each such subject is cut out, and aligned as a small frame of its own.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from burstfuse.align.homography import similarity
from burstfuse.align.motion import fine_motion
from burstfuse.core.window import Window
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.guides.pairs import Prepared
from burstfuse.guides.pyramid import level_variance, pyramid
from burstfuse.samples.cloud import BLOCK, MESH_PITCH
from burstfuse.samples.motion import Motion

MOST_SUBJECTS = 4  # that are looked for in one frame, the largest first
GRID = 48  # windows start on multiples of this, where the mesh does, and where the colour pattern does
SEEN_AS = 96  # pixels: the search takes the pyramid level at which a region is no longer than this
RADIUS, REACH = 10, 40  # pixels of that level: of a patch that is searched for, and how far
PATCHES = 6  # spread over a region, some of which is the background that the subject has left
TURNS = np.radians(np.arange(-32, 33, 8))  # half a step moves a patch's edge by 0.7 pixels
# Looser values for the rest followed no more simulated subjects, and left a ghost of a plain one.
FAINT = 5  # times the noise's variance that is added to a patch's, so that a blank one matches nothing
WORST_MATCH = 0.35  # share of a patch's variance that a match may leave unexplained
CLEARLY = 3  # how many times better than the camera's motion it has to be


def follow(
    own: Prepared, reference: Prepared, camera: Motion, doubted: np.ndarray, period: int
) -> Iterator[tuple[Window, Motion]]:
    """Windows of the sensor around the `doubted` blocks, each with the motion of what it shows.

    `period` is the colour pattern's.
    """
    room = doubted.size * BLOCK**2  # all of them together may cost as much as the frame did
    for window, places in _regions(doubted, math.lcm(GRID, period)):
        if window.height * window.width <= room and (rigid := _search(own, reference, camera, places)) is not None:
            room -= window.height * window.width
            part = np.ascontiguousarray(own.grey[window.divided(GREY_PITCH)])
            from_corner = np.array([[1, 0, window.left], [0, 1, window.top], [0, 0, 1]])
            yield window, _refined(part, reference, rigid @ from_corner, own.texture[window.divided(BLOCK)])


def _regions(doubted: np.ndarray, grid: int) -> Iterator[tuple[Window, np.ndarray]]:
    """The largest connected ones that are at least three cells of the mesh across.

    Each comes as a window around it, and (N, 2) sensor positions (x, y) well inside it.
    """
    shrink, around = BLOCK / MESH_PITCH, np.ones((3, 3))
    cells = cv2.resize(doubted.view(np.uint8), None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    cores = cv2.erode(cv2.morphologyEx(cells, cv2.MORPH_CLOSE, around), around, borderValue=(0,))
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(cores)
    sensor = Window(0, 0, *(BLOCK * n for n in doubted.shape))
    for label in 1 + np.argsort(-statistics[1:, cv2.CC_STAT_AREA], kind="stable")[:MOST_SUBJECTS]:
        left, top, width, height = (MESH_PITCH * statistics[label, :4]).tolist()
        window = Window(top, left, height, width).grown(2 * MESH_PITCH).snapped(grid).overlap(sensor)
        yield window, (np.argwhere(labels == label)[:, ::-1] + 0.5) * MESH_PITCH


def _search(own: Prepared, mine: Prepared, camera: Motion, places: np.ndarray) -> np.ndarray | None:
    """(3, 3) on sensor positions: the turn and shift under which a patch around one of `places` matches best."""
    frame, reference = own.levels, mine.levels
    extent = (np.ptp(places, axis=0).max() + 3 * MESH_PITCH) / GREY_PITCH
    level = int(np.clip(np.ceil(np.log2(extent / SEEN_AS)), 0, len(frame) - 1))
    pitch, noise = GREY_PITCH * 2**level, level_variance(level)
    chosen = places[np.unique((np.arange(PATCHES) + 0.5) * len(places) // PATCHES).astype(int)]
    best, lowest, roll = None, WORST_MATCH, np.angle(similarity(camera.homography))
    for here, there in zip(chosen, cv2.perspectiveTransform(chosen[None], camera.homography)[0], strict=True):
        area = _patch(reference[level], there / pitch, 0, RADIUS + REACH)
        upright = _patch(frame[level], here / pitch, -roll, RADIUS)
        unmoved = np.square(area[REACH:-REACH, REACH:-REACH] - upright).mean()
        for turn in TURNS - roll:
            patch = _patch(frame[level], here / pitch, turn, RADIUS)
            least, _, at, _ = cv2.minMaxLoc(cv2.matchTemplate(area, patch, cv2.TM_SQDIFF) / patch.size)
            misfit = (least + noise) / (patch.var() + FAINT * noise)
            if misfit < lowest and CLEARLY * least < unmoved:
                linear = _turning(-turn)
                shift = there + np.subtract(at, REACH) * pitch - linear @ here
                best, lowest = np.vstack([np.c_[linear, shift], (0, 0, 1)]), misfit
    return best


def _turning(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _patch(image: np.ndarray, centre: np.ndarray, turn: float, radius: int) -> np.ndarray:
    linear, side = _turning(turn), 2 * radius + 1
    placing = np.c_[linear, centre - linear @ (radius, radius)]
    return cv2.warpAffine(image, placing, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _refined(part: np.ndarray, reference: Prepared, rough: np.ndarray, texture: np.ndarray) -> Motion:
    levels = pyramid(part)
    for _ in range(2):  # a small window has few levels, and so few steps
        motion = fine_motion(levels, reference.splines, rough, texture)
        rough = motion.homography
    return motion
