"""The motion that a homography leaves over: parallax, rolling shutter, things that move."""

import cv2
import numpy as np

from burstfuse.align.measure import TINY, Evidence, steps, times

# Sigmas in tiles. A second pass makes up for the flattening of the first.
WINDOWS = (8, 4, 2, 2, 1, 1, 0.6)
ROW_WINDOWS = (4, 2, 2, 1, 1, 0.6)
CHANCE = 3.0  # noise alone gives a mean surprise of 2, or less where the tiles see only edges
MOST_SURPRISE = 200  # 14 sigmas. Without a limit, one sure window would vouch for the noise of all those around it.
RIDGE = 0.5  # a prior of about 1.4 pixels on each step
# These two are in sigmas of the window. They are chosen, not derived.
NEIGHBOURS = 1.5  # a single window's surprise is noisy, so those this near have a say
SMOOTHING = 0.5  # of a step, which jumps where the detail in a window does
BETTER = 0.1  # in natural log of the misfit: about one sigma of what noise does to six tiles
COMPARED = 0.7  # sigma in tiles, which holds those six
UNSEEN = 1e4  # a misfit worse than any match's


def residual_flow(evidence: Evidence, planar: np.ndarray) -> np.ndarray:
    """(rows, columns, 2) displacement to add to the homography's, which is `planar`.

    Whole rows come first, which a rolling shutter moves as one; then wide windows, and ever narrower ones. Each moves
    the flow only as far as its tiles disagree with it by more than chance, so that in noise, and on blank walls, the
    flow stays with the homography.
    """
    flow = planar + _along_rows(evidence.information, evidence.pull - times(evidence.information, planar))
    return _pooled(evidence.information, evidence.pull, flow, [(sigma, sigma) for sigma in WINDOWS]) - planar


def better_of(usual: Evidence, bold: Evidence) -> Evidence:
    """Tile by tile: `bold` where its neighbourhood matches clearly better."""
    usual_cost, bold_cost = (np.log1p(np.nan_to_num(e.misfit, nan=UNSEEN)) for e in (usual, bold))
    wins = _blur(usual_cost - bold_cost, np.full(2, COMPARED)) > BETTER
    return Evidence(
        *(np.where(wins.reshape(*wins.shape, *[1] * (a.ndim - 2)), b, a) for a, b in zip(usual, bold, strict=True))
    )


def _along_rows(information: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """(rows, 1, 2), kept as far as the left and right halves tell the same: other motion must not spread along rows."""
    columns = np.arange(pull.shape[1])
    parts = np.array([columns < len(columns) / 2, columns >= len(columns) / 2, columns >= 0], np.float32)
    still, windows = np.zeros((len(pull), len(parts), 2), np.float32), [(0.0, sigma) for sigma in ROW_WINDOWS]
    left, right, whole = np.split(_pooled(parts @ information, parts @ pull, still, windows), len(parts), 1)
    shared, apart = np.square(left + right).sum() / 2, np.square(left - right).sum()
    return whole * (shared**2 / (shared**2 + apart**2 + TINY))  # a half where the two correlate by a third


def _pooled(
    information: np.ndarray, pull: np.ndarray, flow: np.ndarray, windows: list[tuple[float, float]]
) -> np.ndarray:
    """`flow` after one step for each of the `windows`, whose sigmas are along x and y."""
    for sigmas in np.array(windows):
        count = np.prod(np.maximum(2 * np.pi**0.5 * sigmas, 1))  # how many tiles the window holds, in effect
        rest = pull - times(information, flow)
        step, surprise = steps(_blur(information, sigmas), _blur(rest, sigmas), RIDGE / count)
        surprise = _blur(np.minimum(surprise * np.float32(count), MOST_SURPRISE), NEIGHBOURS * sigmas)
        if surprise.max() > CHANCE:
            flow = flow + _blur(step * (1 - CHANCE / np.maximum(surprise, CHANCE))[..., None], SMOOTHING * sigmas)
    return flow


def _blur(image: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    across, down = sigmas.tolist()
    size = [2 * round(2.5 * sigma) + 1 for sigma in (across, down)]  # which holds 99% of the weight
    return cv2.GaussianBlur(image, size, across, sigmaY=down, borderType=cv2.BORDER_REFLECT)
