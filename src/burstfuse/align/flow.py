"""The motion that a homography leaves over: parallax, rolling shutter, things that move."""

import cv2
import numpy as np

from burstfuse.align.measure import Evidence, dot, solve, times

WINDOWS = (8, 4, 2, 2, 1, 1, 0.6)  # sigma in tiles; a second pass makes up for the flattening of the first
ROW_WINDOWS = (4, 2, 2, 1, 1, 0.6)
CHANCE = 3.0  # noise alone gives a mean surprise of 2, or less where the tiles see only edges
RIDGE = 0.5  # a prior of about 1.4 pixels on each step


def residual_flow(evidence: Evidence, planar: np.ndarray) -> np.ndarray:
    """(rows, columns, 2) displacement to add to the homography's, which is `planar`.

    Whole rows come first, which a rolling shutter moves as one; then wide windows, and ever narrower ones. Each moves
    the flow only as far as its tiles disagree with it by more than chance, so that in noise, and on blank walls, the
    flow stays with the homography.
    """
    information, unexplained = evidence.information, evidence.pull - times(evidence.information, planar)
    flow = np.zeros_like(planar) + _along_rows(information, unexplained)
    return flow + _pooled(information, unexplained - times(information, flow), WINDOWS, 2)


def _along_rows(information: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """(rows, 1, 2), kept as far as the two halves of the picture tell the same."""
    halves = [np.add.reduceat(tiles, [0, tiles.shape[1] // 2], 1) for tiles in (information, pull)]
    left, right = (_pooled(halves[0][:, [n]], halves[1][:, [n]], ROW_WINDOWS, 1) for n in (0, 1))
    whole = _pooled(halves[0].sum(1, keepdims=True), halves[1].sum(1, keepdims=True), ROW_WINDOWS, 1)
    shared, apart = np.square(left + right).sum() ** 2, np.square(left - right).sum() ** 2
    return whole * np.float32(shared / (shared + 4 * apart + 1e-9))


def _pooled(information: np.ndarray, pull: np.ndarray, windows: tuple[float, ...], axes: int) -> np.ndarray:
    flow = np.zeros_like(pull)
    for sigma in windows:
        count = (2 * np.pi**0.5 * sigma) ** axes  # how many the window holds, in effect
        pooled = _blur(pull - times(information, flow), sigma) * count
        step = solve(_blur(information, sigma) * count, pooled, RIDGE)
        # A single window's figure is noisy, so its neighbours have a say.
        surprise = _blur(np.minimum(dot(step, pooled), 200), 1.5 * sigma)
        flow += _blur(step * np.maximum(1 - CHANCE / (surprise + 1e-9), 0)[..., None], sigma / 2)
    return flow


def better_of(usual: Evidence, bold: Evidence) -> Evidence:
    """Tile by tile: `bold` where its neighbourhood matches clearly better."""
    usual_cost, bold_cost = (np.log(np.nan_to_num(e.misfit, nan=1e4) + 1) for e in (usual, bold))
    wins = _blur(usual_cost - bold_cost, 0.7) > 0.1
    return Evidence(
        *(np.where(wins.reshape(*wins.shape, *[1] * (a.ndim - 2)), b, a) for a, b in zip(usual, bold, strict=True))
    )


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (2 * round(2.5 * sigma) + 1,) * 2, sigma, borderType=cv2.BORDER_REFLECT)
