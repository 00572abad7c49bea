"""Local evidence of motion between two grey pictures: one Lucas-Kanade step on each of a grid of tiles.

Homographies and flow are both fitted to these tiles, without touching the pixels again.
"""

from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.core.jit import jit
from burstfuse.core.resample import spline_warped
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.samples.cloud import MESH_PITCH

TILE = MESH_PITCH // GREY_PITCH  # at the finest level, the tiles are centred on the mesh's nodes
# For unit noise in a pyramid level, which the level's own filter has correlated between neighbours:
GRADIENT_NOISE = 0.485  # variance of a central difference
STEP_NOISE = 1.2  # variance of the difference between neighbours
CORRELATION = 2.6  # how many times less the pixels tell than independent ones would
# Noise alone gives a tile's stronger direction this much of the mean squared gradient, so only the rest is detail.
CHANCE_GRADIENT = 1.3
LEAST_DETERMINANT = np.float32(1e-5)  # relative: a hundred times float32's rounding
TINY = np.float32(1e-12)  # stands in for a divisor of 0


class Evidence(NamedTuple):
    """Each tile says: the true displacement d makes `information @ d` equal `pull`, give or take noise."""

    information: np.ndarray  # (rows, columns, 3): xx, xy and yy of the inverse covariance
    pull: np.ndarray  # (rows, columns, 2)
    misfit: np.ndarray  # (rows, columns) variance of the difference over what noise explains; NaN where unseen


def tile_centres(shape: tuple[int, ...]) -> np.ndarray:
    """(rows, columns, 2) float32 (x, y)."""
    ys, xs = (np.arange((n - 1) // TILE + 2, dtype=np.float32) * TILE for n in shape[:2])
    return np.stack(np.meshgrid(xs, ys), -1)


def measure(
    frame: np.ndarray,
    reference: np.ndarray,
    displacement: np.ndarray,
    variance: float,
    aliasing: np.ndarray | None = None,
) -> Evidence:
    """Compare `frame` with `reference`, a `spline`, under the (x, y) `displacement` of the tiles' centres.

    Each pixel is displaced as the mesh would displace it, so a tile measures only what is left over, and neither a turn
    nor where its detail lies can bias it. `variance` is the sum of the two pictures' noise variances. `aliasing` is
    each tile's squared gradient that may be moire, which moves in its own way and is ignored.
    """
    moire = np.zeros(displacement.shape[:2], np.float32) if aliasing is None else aliasing
    displacement = np.ascontiguousarray(displacement, np.float32)
    sums = _tile_sums(frame, spline_warped(reference, displacement, TILE, frame.shape), *displacement.shape[:2])
    information, pull, misfit = _evidence(sums, np.float32(variance), moire)
    # The gradients were along the frame's axes, and displacements are along the reference's.
    slopes = (displacement[:, -1] - displacement[:, 0]).mean(0), (displacement[-1] - displacement[0]).mean(0)
    lengths = TILE * np.subtract(displacement.shape[1::-1], 1)
    (a, b), (c, d) = back = np.linalg.pinv(np.eye(2) + np.transpose(slopes) / lengths).T
    squared = np.array([[a * a, 2 * a * b, b * b], [a * c, a * d + b * c, b * d], [c * c, 2 * c * d, d * d]])
    information = cv2.transform(information, squared)
    return Evidence(information, cv2.transform(pull, back) + times(information, displacement), misfit)


@jit
def times(information: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(..., 3) symmetric matrices times (..., 2) `vectors`, all float32 and contiguous."""
    products = np.empty_like(vectors)
    matrices, given, out = information.reshape(-1), vectors.reshape(-1), products.reshape(-1)
    for n in range(len(out) // 2):
        xx, xy, yy, x, y = matrices[3 * n], matrices[3 * n + 1], matrices[3 * n + 2], given[2 * n], given[2 * n + 1]
        out[2 * n], out[2 * n + 1] = xx * x + xy * y, xy * x + yy * y
    return products


@jit
def steps(information: np.ndarray, pull: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `times`, after `ridge` is added to the diagonal; and each step's surprise, in sigmas squared."""
    result, surprise = np.empty_like(pull), np.empty(pull.shape[:-1], np.float32)
    matrices, given, out, squares = information.reshape(-1), pull.reshape(-1), result.reshape(-1), surprise.reshape(-1)
    for n in range(len(squares)):
        xx, xy, yy = matrices[3 * n] + np.float32(ridge), matrices[3 * n + 1], matrices[3 * n + 2] + np.float32(ridge)
        x, y, determinant = given[2 * n], given[2 * n + 1], max(xx * yy - xy * xy, LEAST_DETERMINANT * xx * yy)
        across, down = (yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant
        out[2 * n], out[2 * n + 1], squares[n] = across, down, max(across * x + down * y, np.float32(0))
    return result, surprise


@jit
def _tile_sums(frame: np.ndarray, seen: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """(rows, columns, 10) sums over each tile; NaN where some of it is unseen.

    With r the pictures' difference and (x, y) the gradient of their mean, whose noise is independent of r's:
    x, y, r, xx, xy, yy, xr, yr, rr, and the squared steps between neighbours.
    """
    (height, width), half = frame.shape, TILE // 2
    sums, down = np.full((rows, columns, 10), np.nan, np.float32), np.empty((10, width - 2), np.float32)
    total, difference = np.empty((TILE + 2, width), np.float32), np.empty((TILE + 2, width), np.float32)
    for i in range(1, (height - half - 1) // TILE + 1):
        for a in range(TILE + 2):
            own, other = frame[i * TILE - half - 1 + a], seen[i * TILE - half - 1 + a]
            for k in range(width):
                total[a, k], difference[a, k] = own[k] + other[k], own[k] - other[k]
        _column_sums(total, difference, down)
        for j in range(1, (width - half - 1) // TILE + 1):
            for term in range(10):
                tile = np.float32(0)
                for b in range(TILE):
                    tile += down[term, np.uint64(j * TILE - half - 1 + b)]
                sums[i, j, term] = tile
    return sums


@jit
def _column_sums(total: np.ndarray, difference: np.ndarray, down: np.ndarray) -> None:
    """Down one row of tiles, so that the loop runs along whole rows and is vectorised."""
    quarter = np.float32(0.25)
    for k in range(down.shape[1]):
        sx = sy = sr = xx = xy = yy = xr = yr = rr = steps = np.float32(0)
        for a in range(TILE):
            here, right, below = total[a + 1, k + 1], total[a + 1, k + 2], total[a + 2, k + 1]
            x, y, r = quarter * (right - total[a + 1, k]), quarter * (below - total[a, k + 1]), difference[a + 1, k + 1]
            sx, sy, sr, xx, xy, yy = sx + x, sy + y, sr + r, xx + x * x, xy + x * y, yy + y * y
            xr, yr, rr = xr + x * r, yr + y * r, rr + r * r
            steps += quarter * ((right - here) ** 2 + (below - here) ** 2)
        down[0, k], down[1, k], down[2, k], down[3, k], down[4, k] = sx, sy, sr, xx, xy
        down[5, k], down[6, k], down[7, k], down[8, k], down[9, k] = yy, xr, yr, rr, steps


@jit
def _evidence(sums: np.ndarray, variance: np.float32, moire: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the displacement that is left over."""
    rows, columns = sums.shape[:2]
    information, pull = np.zeros((rows, columns, 3), np.float32), np.zeros((rows, columns, 2), np.float32)
    misfit, count = np.full((rows, columns), np.nan, np.float32), np.float32(TILE * TILE)
    zero, half, one, two = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2)
    floor = np.float32(GRADIENT_NOISE / 4) * variance * count  # the noise's part of xx and of yy
    step_floor = np.float32(STEP_NOISE / GRADIENT_NOISE) * floor
    for i in range(rows):
        for j in range(columns):
            sx, sy, sr, xx, xy, yy, xr, yr, rr, steps = sums[i, j]
            if np.isnan(sx + sy + sr):
                continue
            # Central differences underrate fine detail, and a step that trusted them would overshoot on it.
            damping = two / (one + max((steps - two * step_floor) / max(xx + yy - two * floor, two * floor), one))
            # Without the tile's mean, a change of light is not taken for motion.
            xx, xy, yy = xx - sx * sx / count, xy - sx * sy / count, yy - sy * sy / count
            xr, yr, rr = xr - sx * sr / count, yr - sy * sr / count, rr - sr * sr / count
            misfit[i, j] = rr / (count * variance)
            # Along each principal direction, only the gradient that noise does not explain tells of motion.
            middle, reach = half * (xx + yy), max(np.sqrt((half * (xx - yy)) ** 2 + xy * xy), TINY)
            cosine, sine = half * (xx - yy) / reach, xy / reach
            explained = ixx = ixy = iyy = pull_x = pull_y = zero
            for sign in (one, -one):
                strength = max(middle + sign * reach, floor)
                pxx, pxy = half * (one + sign * cosine), half * sign * sine  # the projection onto that direction
                px, py = pxx * xr + pxy * yr, pxy * xr + (one - pxx) * yr
                explained += (px * xr + py * yr) / strength
                share = max(strength - np.float32(CHANCE_GRADIENT) * floor - count * moire[i, j], zero) / strength
                detail = share * max(strength - floor, half * strength)  # faint detail at most doubles a step
                ixx, ixy, iyy = ixx + detail * pxx, ixy + detail * pxy, iyy + detail * (one - pxx)
                pull_x, pull_y = pull_x + share * px, pull_y + share * py
            # What no shift explains (aliasing, a moving subject, blur) makes the tile less sure.
            sure = np.float32(1 / CORRELATION) / max((rr - explained) / count, variance)
            information[i, j, 0], information[i, j, 1], information[i, j, 2] = sure * ixx, sure * ixy, sure * iyy
            pull[i, j, 0], pull[i, j, 1] = sure * damping * pull_x, sure * damping * pull_y
    return information, pull, misfit
