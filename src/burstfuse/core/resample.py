"""Reading maps and guides between their pixels. Edges repeat."""

import cv2
import numpy as np

from burstfuse.core.jit import jit, run_end

Cubic = tuple[np.float32, np.float32]  # Mitchell and Netravali's B and C
KEYS = np.float32(0), np.float32(0.75)  # as sharp as OpenCV's
B_SPLINE = np.float32(1), np.float32(0)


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
    result, xs, ys = np.empty((rows, columns), np.float32), np.empty(columns, np.float32), np.empty(columns, np.float32)
    for i in range(rows):
        places = xy[i].reshape(-1)
        for j in range(columns):
            xs[j], ys[j] = places[2 * j], places[2 * j + 1]
        _read_row(padded, xs, ys, KEYS, result[i])
    return result


@jit
def spline_warped(spline: np.ndarray, mesh: np.ndarray, pitch: int, shape: tuple[int, int]) -> np.ndarray:
    """A picture of `shape`, from the float32 coefficients of a cubic `spline`; NaN where it reads beyond them.

    `mesh` is the (rows, columns, 2) float32 displacement (x, y) at every `pitch`-th pixel, and is linear in between.
    """
    rows, columns = shape
    result, xs, ys = np.empty(shape, np.float32), np.empty(columns, np.float32), np.empty(columns, np.float32)
    above, below = np.empty((2, columns), np.float32), _widened(mesh[0], pitch, columns)
    right, bottom, zero = np.float32(spline.shape[1] - 4), np.float32(spline.shape[0] - 4), np.float32(0)
    for i in range(rows):
        if i % pitch == 0:
            above, below = below, _widened(mesh[i // pitch + 1], pitch, columns)
        share, line = np.float32(i % pitch / pitch), result[i]
        for j in range(columns):
            xs[j] = above[0, j] + share * (below[0, j] - above[0, j]) + np.float32(j - 1)
            ys[j] = above[1, j] + share * (below[1, j] - above[1, j]) + np.float32(i - 1)
        _read_row(spline, xs, ys, B_SPLINE, line)
        for j in range(columns):
            inside = (xs[j] >= zero) & (xs[j] <= right) & (ys[j] >= zero) & (ys[j] <= bottom)
            line[j] = line[j] if inside else np.float32(np.nan)
    return result


@jit
def _widened(nodes: np.ndarray, pitch: int, length: int) -> np.ndarray:
    """(2, length) from a row of (N, 2) `nodes`."""
    line, step = np.empty((2, length), np.float32), np.float32(1 / pitch)
    for axis in range(2):
        for n in range(len(nodes) - 1):
            start, slope = nodes[n, axis], (nodes[n + 1, axis] - nodes[n, axis]) * step
            for k in range(min(pitch, length - n * pitch)):
                line[axis, np.uint64(n * pitch + k)] = start + np.float32(k) * slope
    return line


@jit
def _read_row(image: np.ndarray, xs: np.ndarray, ys: np.ndarray, cubic: Cubic, line: np.ndarray) -> None:
    """Fill `line` from `image`, at positions that count from its pixel (1, 1) and are kept within it."""
    columns, (height, width), flat = len(line), image.shape, image.reshape(-1)
    right, bottom, zero = np.float32(width - 4), np.float32(height - 4), np.float32(0)
    shifts, across, down = np.empty(columns, np.int32), np.empty(columns, np.float32), np.empty(columns, np.float32)
    for j in range(columns):
        x, y = min(xs[j] if xs[j] > zero else zero, right), min(ys[j] if ys[j] > zero else zero, bottom)
        across[j], down[j] = x - np.floor(x), y - np.floor(y)
        shifts[j] = np.int32(y) * np.int32(width) + np.int32(x) - np.int32(j)
    start = np.int64(0)
    while start < columns:  # a run of pixels with the same whole shift reads its neighbours in order
        end = run_end(shifts, start, shifts[start])
        near, out, us, vs = flat[shifts[start] + start :], line[start:end], across[start:], down[start:]
        a, b, c, d = near, near[width:], near[2 * width :], near[3 * width :]
        for k in range(len(out)):
            u, v = _taps(us[k], cubic), _taps(vs[k], cubic)
            out[k] = v[0] * _dot(u, a, k) + v[1] * _dot(u, b, k) + v[2] * _dot(u, c, k) + v[3] * _dot(u, d, k)
        start = end


@jit
def _taps(t: np.float32, cubic: Cubic) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    s, blur, overshoot = np.float32(1) - t, cubic[0] * np.float32(1 / 6), cubic[1]
    before, after = s * s * (blur * s - overshoot * t), t * t * (blur * t - overshoot * s)
    step = t * t * (np.float32(3) - t - t) * (np.float32(1) - np.float32(4) * blur) + blur + blur
    return before, np.float32(1) - step - after, step - before, after


@jit
def _dot(taps: tuple[np.float32, ...], line: np.ndarray, at: int) -> np.float32:
    return taps[0] * line[at] + taps[1] * line[at + 1] + taps[2] * line[at + 2] + taps[3] * line[at + 3]
