"""Sharing each sample out among the four nearest nodes of a lattice."""

import numpy as np

from burstfuse.core.jit import add_four, jit
from burstfuse.core.window import Window
from burstfuse.samples.cloud import Points

RUN = 512  # samples at a time


def empty_lattice(window: Window, per_pixel: int) -> np.ndarray:
    """(3, rows, columns, 2) sums of weight * value and of weight. Node 0 lies one pixel outside the window."""
    return np.zeros((3, (window.height + 2) * per_pixel + 1, (window.width + 2) * per_pixel + 1, 2), np.float32)


def splat(lattice: np.ndarray, points: Points, per_pixel: int) -> None:
    _splat(lattice, np.float32(per_pixel), *points)


@jit
def _splat(
    lattice: np.ndarray,
    per_pixel: np.float32,
    xs: np.ndarray,
    ys: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    colours: np.ndarray,
) -> None:
    flat, rows, columns = lattice.reshape(-1), np.int32(lattice.shape[1]), np.int32(lattice.shape[2])
    places, rights, lowers = np.empty(RUN, np.uint32), np.empty(RUN, np.float32), np.empty(RUN, np.float32)
    for start in range(0, len(xs), RUN):
        x, y, value, weight = xs[start : start + RUN], ys[start:], values[start:], weights[start:]
        colour = colours[start:]
        for n in range(len(x)):  # on its own, this part is vectorised
            across, down = x[n] * per_pixel + per_pixel, y[n] * per_pixel + per_pixel
            j, i = np.int32(across), np.int32(down)
            rights[n], lowers[n] = across - np.float32(j), (down - np.float32(i)) * weight[n]
            places[n] = ((np.int32(colour[n]) * rows + i) * columns + j) * 2
        for n in range(len(x)):
            at, left, right = np.uint64(places[n]), np.float32(1) - rights[n], rights[n]
            a, c = left * value[n], right * value[n]
            add_four(flat, at, weight[n] - lowers[n], a, left, c, right)
            add_four(flat, at + np.uint64(2 * columns), lowers[n], a, left, c, right)
