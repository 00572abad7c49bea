"""Reading maps and guides between their pixels. Edges repeat."""

import cv2
import numpy as np

from burstfuse.core.jit import jit, run_end


def sample_at(image: np.ndarray, xy: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    """`image` at the (H, W, 2) positions `xy`."""
    return cv2.remap(image, xy.astype(np.float32, copy=False), None, method, borderMode=cv2.BORDER_REPLICATE)


def resampled(grid: np.ndarray, shape: tuple[int, ...], step: float, start: float = 0.0) -> np.ndarray:
    """A (rows, columns, 2) `grid` of vectors at start, start + step, ... along both axes."""
    rows, columns = (np.clip(start + step * np.arange(shape[axis]), 0, grid.shape[axis] - 1) for axis in (0, 1))
    return _resampled(np.ascontiguousarray(grid, np.float32), rows, columns)


@jit
def _resampled(grid: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    wide = np.empty((len(grid), 2 * len(columns)), np.float32)
    for i in range(len(grid)):
        for j in range(len(columns)):
            before = np.uint64(columns[j])
            after, share = min(before + np.uint64(1), np.uint64(grid.shape[1] - 1)), np.float32(columns[j] - before)
            for axis in range(2):
                wide[i, 2 * j + axis] = grid[i, before, axis] + share * (grid[i, after, axis] - grid[i, before, axis])
    result = np.empty((len(rows), len(columns), 2), np.float32)
    for i in range(len(rows)):
        above, below = wide[int(rows[i])], wide[min(int(rows[i]) + 1, len(grid) - 1)]
        line, share = result[i].reshape(-1), np.float32(rows[i] % 1)
        for k in range(len(line)):
            line[k] = above[k] + share * (below[k] - above[k])
    return result


def warped(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """`sample_at` with INTER_CUBIC for a float32 grey `image`, over twice as fast where `xy` is nearly a shift."""
    return _warped(cv2.copyMakeBorder(image, 1, 2, 1, 2, cv2.BORDER_REPLICATE), xy)


@jit
def _warped(padded: np.ndarray, xy: np.ndarray) -> np.ndarray:
    rows, columns = xy.shape[:2]
    height, width = padded.shape
    flat, result = padded.reshape(-1), np.empty((rows, columns), np.float32)
    right, bottom, zero = np.float32(width - 4), np.float32(height - 4), np.float32(0)
    shifts, across, down = np.empty(columns, np.int32), np.empty(columns, np.float32), np.empty(columns, np.float32)
    for i in range(rows):
        places, line = xy[i].reshape(-1), result[i]
        for j in range(columns):
            x, y = places[2 * j], places[2 * j + 1]
            x, y = min(x if x > zero else zero, right), min(y if y > zero else zero, bottom)
            across[j], down[j] = x - np.floor(x), y - np.floor(y)
            shifts[j] = np.int32(y) * np.int32(width) + np.int32(x) - np.int32(j)
        start = np.int64(0)
        while start < columns:  # a run of pixels with the same whole shift reads its neighbours in order
            end = run_end(shifts, start, shifts[start])
            near, out, us, vs = flat[shifts[start] + start :], line[start:end], across[start:], down[start:]
            a, b, c, d = near, near[width:], near[2 * width :], near[3 * width :]
            for k in range(len(out)):
                u, v = _cubic(us[k]), _cubic(vs[k])
                out[k] = v[0] * _dot(u, a, k) + v[1] * _dot(u, b, k) + v[2] * _dot(u, c, k) + v[3] * _dot(u, d, k)
            start = end
    return result


@jit
def _cubic(t: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Keys's weights, as sharp as OpenCV's."""
    s, overshoot = np.float32(1) - t, np.float32(0.75)
    before, after, step = -overshoot * t * s * s, -overshoot * t * t * s, t * t * (np.float32(3) - t - t)
    return before, np.float32(1) - step - after, step - before, after


@jit
def _dot(taps: tuple[np.float32, ...], line: np.ndarray, at: int) -> np.float32:
    return taps[0] * line[at] + taps[1] * line[at + 1] + taps[2] * line[at + 2] + taps[3] * line[at + 3]
