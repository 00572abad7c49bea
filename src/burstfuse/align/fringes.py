"""Lateral chromatic aberration: red and blue are magnified a little more or less than green (CKN, section 5).

In one window of each region of the frame, a colour's detail is correlated with green's at every magnification. The
windows vote, and how far the outcome depends on which of them are asked is its uncertainty.
"""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from burstfuse.core import cfa
from burstfuse.core.frame import Frame
from burstfuse.core.window import Window
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import GREY_PITCH, reduced

LARGEST = 0.012  # relative change of magnification that is searched: several times a poor lens's
SEARCH_STEP_PX = 0.1  # in the corners
NEGLIGIBLE_PX = 0.15  # in the corners
CONFIDENCE = 3.5  # standard errors within which an estimate counts for nothing: chance passes that once in 2000
RESAMPLINGS = 200  # of the bootstrap, which then knows the error to 5 %
REGIONS = 64
LEAST_SIDE_PX, MOST_SIDE_PX = 24, 128  # of a window: enough for an edge and both its sides, and all that pays
LOBES = 3  # of the Lanczos filter that interpolates the correlation
ALIAS_SIGMA = 0.7  # grey pixels: the finest detail of a sparse colour is aliased
DETAIL_SIDE, CONTRAST_SIDE = 5, 7  # grey pixels over which the local mean, and the local contrast, are taken
CELL = 6  # grey pixels to one independent value of the detail
CHANCE = 4  # as a chi-square, the vote that unrelated detail passes at one shift in 40
UNSHARED = 0.1  # share of the detail that differs between colours at best, so that no one window decides


def estimate_fringes(exposure: Exposure) -> np.ndarray:
    """(3,) per colour: a sample at distance r from the centre shows what green shows at r * (1 + this)."""
    found = np.zeros(3)
    if exposure.frame.monochrome:
        return found
    corner = float(np.hypot(*exposure.frame.header.size)) / 2
    scales = np.linspace(-LARGEST, LARGEST, 2 * int(np.ceil(LARGEST * corner / SEARCH_STEP_PX)) + 1)
    votes = np.array([_vote(exposure, window, scales) for window in _windows(exposure.frame)])
    for n, colour in enumerate((0, 2) if len(votes) else ()):
        scale, error = _outcome(votes[:, n], scales)
        doubt = np.hypot(CONFIDENCE * error, NEGLIGIBLE_PX / corner)
        if abs(scale) > doubt:  # nothing within the doubt, and 94 % at twice that
            found[colour] = scale * (1 - (doubt / scale) ** 4)
    return found


def _margin(frame: Frame, distance: float) -> int:
    """Pixels needed around a window that lies `distance` from the centre, in whole patterns."""
    unit = int(np.lcm(len(frame.colours), GREY_PITCH))
    return -int(-(LARGEST * distance + GREY_PITCH * (LOBES + DETAIL_SIDE // 2)) // unit) * unit


def _windows(frame: Frame) -> Iterator[Window]:
    """The one with the most contrast in each region."""
    unit, margin = int(np.lcm(len(frame.colours), GREY_PITCH)), _margin(frame, max(frame.header.size) / 2)
    counts = frame.levels.counts[margin:-margin, margin:-margin, 0]
    if min(counts.shape) < LEAST_SIDE_PX:
        return
    region = max((counts.size / REGIONS) ** 0.5, LEAST_SIDE_PX)
    pitch = max(int(min(region, MOST_SIDE_PX)) // (8 * unit), 1) * unit  # a window is judged on about 8 x 8 samples
    across = int(min(region, MOST_SIDE_PX)) // pitch
    thumbnail = np.sqrt(np.maximum(counts[::pitch, ::pitch] - np.float32(frame.levels.black), 0))  # of even noise
    contrast = cv2.blur(abs(cv2.Laplacian(thumbnail, -1)), (across, across), anchor=(0, 0))
    rows, columns = (np.array_split(np.arange(n // pitch), max(int(n // region), 1)) for n in counts.shape)
    for ys, xs in product(rows, columns):
        if min(len(ys), len(xs)) >= across:
            choice = contrast[ys[0] : ys[-across] + 1, xs[0] : xs[-across] + 1]
            y, x = np.unravel_index(np.argmax(choice), choice.shape)
            yield Window(margin + int(ys[y]) * pitch, margin + int(xs[x]) * pitch, across * pitch, across * pitch)


def _vote(exposure: Exposure, window: Window, scales: np.ndarray) -> np.ndarray:
    """(2, scales) for red and blue: twice the log-likelihood of each magnification, above what chance gives."""
    outwards = np.add(window[:2], window.height / 2) - np.divide(exposure.frame.header.size, 2)
    margin = _margin(exposure.frame, abs(outwards).max())
    red, green, blue = _details(exposure.cropped(window.grown(margin)))
    reach = margin // GREY_PITCH
    off = (scales[:, None] * outwards[:, None, None] / GREY_PITCH - np.arange(-reach, reach + 1)).astype(np.float32)
    taps = np.sinc(off) * np.sinc(off / LOBES) * (abs(off) < LOBES)
    down, along = taps / taps.sum(2, keepdims=True)
    owns = [plane[reach:-reach, reach:-reach] for plane in (red, blue)]
    matches = np.array([((down @ _peaks(green, own)) * along).sum(1) for own in owns])
    likelihood = -owns[0].size / CELL * np.log(1 - (1 - UNSHARED) * matches.clip(0, 1) ** 2)
    return np.maximum(likelihood - CHANCE, 0)


def _peaks(green: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The correlation at each shift, less its surroundings: shading correlates at any shift, and tells of none."""
    surface = cv2.matchTemplate(green, own, cv2.TM_CCOEFF_NORMED)
    return surface - cv2.blur(surface, (DETAIL_SIDE, DETAIL_SIDE))


def _details(exposure: Exposure) -> Iterator[np.ndarray]:
    """Each colour's detail at half size, with strong edges evened out: their contrast differs between colours."""
    colours, values = exposure.frame.colours, exposure.values()
    for colour in range(3):
        if colours.shape[2] == 3:
            plane = cv2.pyrDown(values[..., colour])
        else:
            mask = cfa.tiled((colours == colour).astype(np.float32), values.shape[:2])[..., 0]
            plane = reduced(values[..., 0] * mask, colours)
            if not cfa.is_bayer(colours):  # whose every colour is spread evenly
                plane = plane / (reduced(mask, colours) + 1e-6)
        smooth = cv2.GaussianBlur(plane, (0, 0), ALIAS_SIGMA)
        detail = smooth - cv2.blur(smooth, (DETAIL_SIDE, DETAIL_SIDE))
        power = np.maximum(cv2.blur(detail * detail, (CONTRAST_SIDE, CONTRAST_SIDE)), 0)
        yield detail / np.sqrt(power + power.mean() + np.float32(1e-20))


def _outcome(votes: np.ndarray, scales: np.ndarray) -> tuple[float, float]:
    """The magnification with the most votes, and its standard error by the bootstrap over windows."""
    asked = np.random.default_rng(0).poisson(1, (RESAMPLINGS, len(votes)))
    best, others = scales[np.argmax(votes.sum(0))], asked @ votes
    errors = np.where(others.any(1), scales[np.argmax(others, 1)] - best, LARGEST)  # with no vote, anything may be
    return best, float(np.sqrt(np.mean(errors**2)))
