"""Comparing lines too fine for the guides, such as a striped shirt, on the green samples themselves."""

import cv2
import numpy as np

from burstfuse.core.frame import Frame
from burstfuse.core.jit import jit
from burstfuse.samples.cloud import BLOCK

SIGMA = 0.65  # of the Gaussian that reads the reference between its samples


def in_step(frame: Frame, reference: Frame, at_blocks: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(rows, columns) from 0 to 1: whether the fine detail of each `wanted` block lies on the reference's.

    `at_blocks` is where each of the frame's blocks lies among the reference's. Aliasing only lowers the correlation of
    the two. A shift makes the frame correlate with the reference's slope instead, or, at half a period, negatively.
    """
    around = cv2.dilate(wanted.view(np.uint8), np.ones((3, 3)))
    moments = _moments(frame.levels.counts, reference.levels.counts, frame.colours, at_blocks, around)
    rows, columns = np.divmod(np.flatnonzero(wanted), wanted.shape[1])
    squares, products = np.sum([moments[:, rows + a, columns + b] for a, b in np.ndindex(3, 3)], 0)
    level, across, down = (products[:, 1:] / np.sqrt(abs(squares[:, :1] * squares[:, 1:]) + 1e-9)).T
    shifted = np.maximum(across * across, down * down)
    verdict = np.ones(wanted.shape, np.float32)
    verdict[wanted] = np.where(
        squares[:, 0] > 0, ((level - 0.1) / 0.3).clip(0, 1) * ((0.25 - shifted) / 0.17).clip(0, 1), 1
    )
    return verdict


@jit
def _moments(
    frame: np.ndarray, reference: np.ndarray, colours: np.ndarray, at_blocks: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """(2, rows + 2, columns + 2, 4) centred sums over each block's greens, with a border of zeros.

    They are of four things: the frame, the reference there, and its slopes across and down. First come their squares,
    then their products with the frame.
    """
    moments = np.zeros((2, wanted.shape[0] + 2, wanted.shape[1] + 2, 4), np.float32)
    height, width, planes = frame.shape
    period, plane, side = len(colours), planes // 2, BLOCK + 3
    green = np.empty((period + side, period + side))
    for v in range(period + side):
        for u in range(period + side):
            green[v, u] = colours[v % period, u % period, plane] == 1
    taps, slopes, seen, sums = np.empty((2, 4)), np.empty((2, 4)), np.empty(4), np.empty((3, 4))
    for i in range(height // BLOCK):
        for j in range(width // BLOCK):
            if not wanted[i, j]:
                continue
            x, y = at_blocks[i, j, 0] * BLOCK, at_blocks[i, j, 1] * BLOCK
            left, top = int(np.floor(x)) - 1, int(np.floor(y)) - 1
            if min(left, top) < 0 or left + side > width or top + side > height:
                continue
            for k in range(4):
                for axis, offset in enumerate((left + k - x, top + k - y)):
                    taps[axis, k] = np.exp(-0.5 * (offset / SIGMA) ** 2)
                    slopes[axis, k] = offset * taps[axis, k]
            here, there = green[i * BLOCK % period :, j * BLOCK % period :], green[top % period :, left % period :]
            patch, count = reference[top:, left:, plane], 1e-9
            sums[:] = 0
            for row in range(BLOCK):
                for column in range(BLOCK):
                    if not here[row, column]:
                        continue
                    w = wx = wy = s = sx = sy = 0.0
                    for v in range(4):
                        for u in range(4):
                            mask, value = there[row + v, column + u], patch[row + v, column + u]
                            a, b, c = taps[0, u] * taps[1, v], slopes[0, u] * taps[1, v], taps[0, u] * slopes[1, v]
                            w, wx, wy = w + mask * a, wx + mask * b, wy + mask * c
                            s, sx, sy = s + mask * a * value, sx + mask * b * value, sy + mask * c * value
                    seen[0], seen[1] = frame[i * BLOCK + row, j * BLOCK + column, plane], s / (w + 1e-12)
                    seen[2], seen[3] = (sx - wx * seen[1]) / (w + 1e-12), (sy - wy * seen[1]) / (w + 1e-12)
                    count += 1
                    for k in range(4):
                        sums[0, k] += seen[k]
                        sums[1, k] += seen[k] * seen[k]
                        sums[2, k] += seen[k] * seen[0]
            for k in range(4):
                moments[0, i + 1, j + 1, k] = sums[1, k] - sums[0, k] * sums[0, k] / count
                moments[1, i + 1, j + 1, k] = sums[2, k] - sums[0, k] * sums[0, 0] / count
    return moments
