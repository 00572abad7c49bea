"""Lateral chromatic aberration: red and blue are magnified a little more or less than green (CKN, section 5)."""

import cv2
import numpy as np

from burstfuse.align.homography import robust_weights
from burstfuse.align.measure import measure, tile_centres, times
from burstfuse.core import cfa
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import GREY_PITCH, reduced
from burstfuse.guides.pyramid import pyramid, spline

LARGEST = 0.011  # relative change of magnification that is searched
NEGLIGIBLE_PX = 0.15  # in the corners
REGIONS = 8  # along each side
CONFIDENCE = 4  # standard errors by which an estimate has to pass that


def estimate_fringes(exposure: Exposure) -> np.ndarray:
    """(3,) per colour: a sample at distance r from the centre shows what green shows at r * (1 + this)."""
    frame, scales = exposure.frame, np.zeros(3)
    if frame.monochrome:
        return scales
    red, green, blue = ([_normalised(level) for level in pyramid(_plane(exposure, colour))] for colour in range(3))
    centre = (np.array(frame.header.size[::-1]) - 1) / 2
    corner = float(np.hypot(*centre))
    for colour, levels in ((0, red), (2, blue)):
        scale, error = _magnification(levels, green, centre / GREY_PITCH)
        if abs(scale) > NEGLIGIBLE_PX / corner + CONFIDENCE * error and abs(scale) < LARGEST:
            scales[colour] = scale
    return scales


def _plane(exposure: Exposure, colour: int) -> np.ndarray:
    """One colour at half size, on the same grid for every colour, up to a constant factor."""
    colours, alone = exposure.frame.colours, exposure.values(balance=np.eye(3)[colour])
    if colours.shape[2] == 3:
        return cv2.pyrDown(np.ascontiguousarray(alone[..., colour]))
    plane = reduced(alone[..., 0], colours)
    if not cfa.is_bayer(colours):  # whose every colour is spread evenly
        plane /= reduced(cfa.tiled((colours == colour).astype(np.float32), alone.shape[:2])[..., 0], colours) + 1e-6
    return plane


def _normalised(plane: np.ndarray) -> np.ndarray:
    """Detail of unit local contrast, which is what the colours have in common."""
    smooth = cv2.GaussianBlur(plane, (5, 5), 0.8)  # the finest detail of a sparse colour is aliased
    detail = smooth - cv2.blur(smooth, (7, 7))
    power = cv2.blur(cv2.blur(detail * detail, (7, 7)), (7, 7))
    return detail / np.sqrt(np.maximum(power, 0) + 0.005 * power.mean() + np.float32(1e-20))


def _magnification(levels: list[np.ndarray], green: list[np.ndarray], centre: np.ndarray) -> tuple[float, float]:
    """The scale that takes `levels` onto `green`, and its standard error.

    A shift is fitted along with it, and dropped: a decentred lens has one, and so do edges that fall between pixels.
    """
    scale, shift, error = 0.0, np.zeros(2), np.inf
    for level in range(len(levels) - 1, -1, -1):
        if level and np.hypot(*centre) / 2**level * LARGEST < 0.75:
            continue  # the next level can reach that far on its own
        radial, target = tile_centres(levels[level].shape) - centre / 2**level, spline(green[level])
        for _ in range(4):
            evidence = measure(levels[level], target, scale * radial + shift, 0.01)
            seen = evidence.misfit < 100  # beyond that, the two colours show different things
            if seen.sum() < 16:
                return 0.0, np.inf
            information, outwards = evidence.information[seen], radial[seen]
            rest = evidence.pull[seen] - times(information, scale * outwards + shift)
            motions = np.stack(np.broadcast_arrays(outwards, (1, 0), (0, 1)))  # what each of the three unknowns does
            weighted = motions * robust_weights(information, rest)[:, None]
            normal = weighted.reshape(3, -1) @ times(information, motions).reshape(3, -1).T + np.eye(3)
            steps = np.linalg.inv(normal) @ (weighted * rest).sum(2)  # each tile's part in the step
            step = steps.sum(1)
            scale, shift = float(np.clip(scale + step[0], -2 * LARGEST, 2 * LARGEST)), shift + step[1:]
            # Tiles along one coloured edge all err alike, so the error comes from how whole regions differ.
            column, row = (REGIONS * (outwards - radial[0, 0]) / (radial[-1, -1] - radial[0, 0])).astype(int).T
            error = float(np.linalg.norm(np.bincount(row * REGIONS + column, steps[0])))
            if abs(step[0]) < error and abs(step[1:]).max() < 0.03:
                break
    return scale, error
