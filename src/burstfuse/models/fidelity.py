"""Keeping to the samples where they leave nothing to reconstruct.

A pixel-shift set, or a full-colour frame, measures every colour at the very centre of each pixel. At a low ISO that can
be more exact than a network's estimate. The two are then combined by their variances, as in a Kalman filter.
"""

import cv2
import numpy as np

from burstfuse.core.window import Window
from burstfuse.models.splat import empty_lattice, splat
from burstfuse.samples.cloud import Cloud, FrameSamples, Points

CENTRED = 0.06  # pixels: this far off, a sample errs by 6% of the step to the next pixel
SIDE = 5  # of the square of pixels over which the estimate's error is measured
CHANCE = 1.2  # the mean square of 75 residuals passes this many times the noise's variance one time in nine


def held_to_samples(rgb: np.ndarray, cloud: Cloud, window: Window) -> np.ndarray:
    """The (H, W, 3) estimate `rgb` of `window`, moved toward the samples that it misses by more than noise."""
    frames = [source for source in cloud.sources if isinstance(source, FrameSamples) and _is_on_grid(source)]
    if cloud.scale != 1 or not _cover_all_colours(frames):
        return rgb
    lattice = empty_lattice(window, 1)
    for frame in frames:
        splat(lattice, _centred(frame.points(window), window), 1)
    total, weight = lattice[:, 1:-2, 1:-2].transpose(3, 1, 2, 0)
    precision = weight * (weight.min(2, keepdims=True) > 0) / (cloud.noise.variance(rgb) + np.float32(1e-20))
    residual = total / (weight + np.float32(1e-12)) - rgb
    surprise = cv2.blur(precision * residual * residual, (SIDE, SIDE))
    surprise = (surprise + surprise.mean(2, keepdims=True)) / 2  # where one colour is missed, so are the others
    return rgb + residual * (precision > 0) * (1 - CHANCE / np.maximum(surprise, CHANCE))


def _is_on_grid(frame: FrameSamples) -> bool:
    """Going by a few places: this is asked of every frame, for every tile."""
    _, rows, columns, _ = frame.mesh.shape
    nodes = frame.mesh[:, rows // 6 :: rows // 3 + 1, columns // 6 :: columns // 3 + 1]
    return bool(((abs(nodes - np.rint(nodes)) < CENTRED).mean((1, 2)) > 0.5).all())


def _cover_all_colours(frames: list[FrameSamples]) -> bool:
    """Whether together they put every colour on the first pixel."""
    colours: set[int] = set()
    for frame in frames:
        x, y = -np.rint(frame.mesh[1, 0, 0]).astype(int) % len(frame.colours)
        colours.update(frame.colours[y, x].tolist())
    return len(colours) == 3


def _centred(points: Points, window: Window) -> Points:
    x, y = np.rint(points.x), np.rint(points.y)
    near = np.maximum(abs(points.x - x), abs(points.y - y)) < 2 * CENTRED
    return points._replace(x=x, y=y).picked(near & (x >= 0) & (y >= 0) & (x < window.width) & (y < window.height))
