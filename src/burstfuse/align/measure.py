"""Local evidence of motion between two grey pictures: one Lucas-Kanade step on each of a grid of tiles.

Homographies, flow and colour fringes are all fitted to these tiles, without touching the pixels again.
"""

from typing import NamedTuple

import numpy as np

from burstfuse.core.jit import jit
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.samples.cloud import MESH_PITCH

TILE = MESH_PITCH // GREY_PITCH  # at the finest level, the tiles are centred on the mesh's nodes
# For unit noise in a pyramid level, which the level's own filter has correlated between neighbours:
GRADIENT_NOISE = 0.485  # variance of a central difference
STEP_NOISE = 1.2  # variance of the difference between neighbours
CORRELATION = 2.6  # how many times less the pixels tell than independent ones would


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
    """Compare each tile of `frame` with `reference`, a `spline`, at the tile's (x, y) `displacement`.

    `variance` is the sum of the two pictures' noise variances. `aliasing` is each tile's squared
    gradient that may be moire, which moves in its own way and is ignored.
    """
    moire = np.zeros(displacement.shape[:2], np.float32) if aliasing is None else aliasing
    displacement = np.ascontiguousarray(displacement, np.float32)
    return Evidence(*_measure(frame, reference, displacement, np.float32(variance), moire))


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of (..., 2) vectors. NumPy's sums are slow along so short an axis."""
    return first[..., 0] * second[..., 0] + first[..., 1] * second[..., 1]


def times(information: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    x, y = vectors[..., 0], vectors[..., 1]
    xx, xy, yy = information[..., 0], information[..., 1], information[..., 2]
    return np.stack([xx * x + xy * y, xy * x + yy * y], -1)


def solve(information: np.ndarray, vectors: np.ndarray, ridge: float) -> np.ndarray:
    """The inverse of `times`, after `ridge` is added to the diagonal."""
    x, y = vectors[..., 0], vectors[..., 1]
    xx, xy, yy = information[..., 0] + ridge, information[..., 1], information[..., 2] + ridge
    determinant = np.maximum(xx * yy - xy * xy, 1e-5 * xx * yy)
    return np.stack([(yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant], -1)


@jit
def _cubic(t: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Cubic B-spline weights."""
    sixth, s = np.float32(1 / 6), np.float32(1) - t
    before, after = sixth * s * s * s, sixth * t * t * t
    return before, s - np.float32(2) * before + after, t - np.float32(2) * after + before, after


@jit
def _measure(
    frame: np.ndarray, reference: np.ndarray, displacement: np.ndarray, variance: np.float32, moire: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, columns = displacement.shape[:2]
    height, width = frame.shape
    information, pull = np.zeros((rows, columns, 3), np.float32), np.zeros((rows, columns, 2), np.float32)
    misfit = np.full((rows, columns), np.nan, np.float32)
    side, count = TILE + 2, np.float32(TILE * TILE)
    along = np.empty((side + 3, side), np.float32)
    total, difference = np.empty((side, side), np.float32), np.empty((side, side), np.float32)
    zero, quarter = np.float32(0), np.float32(0.25)
    floor = np.float32(GRADIENT_NOISE) * variance * quarter * count  # the noise's part of xx and of yy
    step_floor = np.float32(STEP_NOISE / GRADIENT_NOISE) * floor
    for i in range(rows):
        for j in range(columns):
            dx, dy = displacement[i, j, 0], displacement[i, j, 1]
            top, left = i * TILE - side // 2, j * TILE - side // 2
            if not (abs(dx) < width and abs(dy) < height):
                continue
            whole_x, whole_y = np.floor(dx), np.floor(dy)
            y0, x0 = top + int(whole_y) - 1, left + int(whole_x) - 1
            if min(top, left, y0, x0) < 0 or max(top, y0 + 3) + side > height or max(left, x0 + 3) + side > width:
                continue
            w0, w1, w2, w3 = _cubic(dx - whole_x)
            for a in range(side + 3):
                line = reference[np.uint64(y0 + a), np.uint64(x0) :]
                for b in range(side):
                    along[a, b] = w0 * line[b] + w1 * line[b + 1] + w2 * line[b + 2] + w3 * line[b + 3]
            w0, w1, w2, w3 = _cubic(dy - whole_y)
            for a in range(side):
                line = frame[np.uint64(top + a), np.uint64(left) :]
                for b in range(side):
                    seen = w0 * along[a, b] + w1 * along[a + 1, b] + w2 * along[a + 2, b] + w3 * along[a + 3, b]
                    total[a, b], difference[a, b] = line[b] + seen, line[b] - seen
            # Gradients of the mean of both pictures: their noise is independent of the difference's.
            sx = sy = sr = xx = xy = yy = xr = yr = rr = steps = zero
            for a in range(1, side - 1):
                for b in range(1, side - 1):
                    gx, gy = (
                        quarter * (total[a, b + 1] - total[a, b - 1]),
                        quarter * (total[a + 1, b] - total[a - 1, b]),
                    )
                    r = difference[a, b]
                    steps += quarter * ((total[a, b + 1] - total[a, b]) ** 2 + (total[a + 1, b] - total[a, b]) ** 2)
                    sx, sy, sr = sx + gx, sy + gy, sr + r
                    xx, xy, yy, xr, yr, rr = (
                        xx + gx * gx,
                        xy + gx * gy,
                        yy + gy * gy,
                        xr + gx * r,
                        yr + gy * r,
                        rr + r * r,
                    )
            # Central differences underrate fine detail, and a step that trusted them would overshoot on it.
            damping = np.float32(2) / (
                1 + max((steps - 2 * step_floor) / max(xx + yy - 2 * floor, 2 * floor), np.float32(1))
            )
            # Without the tile's mean, a change of light is not taken for motion.
            xx, xy, yy = xx - sx * sx / count, xy - sx * sy / count, yy - sy * sy / count
            xr, yr, rr = xr - sx * sr / count, yr - sy * sr / count, rr - sr * sr / count
            misfit[i, j] = rr / (count * variance)
            # Along each principal direction, only the gradient that noise does not explain tells of motion.
            middle, reach = np.float32(0.5) * (xx + yy), np.sqrt(quarter * (xx - yy) ** 2 + xy * xy) + np.float32(1e-12)
            cosine, sine = np.float32(0.5) * (xx - yy) / reach, xy / reach
            explained = zero
            for sign in (np.float32(1), np.float32(-1)):
                strength = max(middle + sign * reach, floor)
                pxx, pxy = np.float32(0.5) * (1 + sign * cosine), np.float32(0.5) * sign * sine
                px, py = pxx * xr + pxy * yr, pxy * xr + (1 - pxx) * yr
                explained += (px * xr + py * yr) / strength
                signal = max(strength - np.float32(1.3) * floor - count * moire[i, j], zero)
                share, true = signal / strength, max(strength - floor, np.float32(0.5) * strength)
                information[i, j, 0] += share * true * pxx
                information[i, j, 1] += share * true * pxy
                information[i, j, 2] += share * true * (1 - pxx)
                pull[i, j, 0] += share * px
                pull[i, j, 1] += share * py
            # What no shift explains (aliasing, a moving subject, blur) makes the tile less sure.
            sure = np.float32(1 / CORRELATION) / max((rr - explained) / count, variance)
            ixx, ixy, iyy = sure * information[i, j, 0], sure * information[i, j, 1], sure * information[i, j, 2]
            information[i, j, 0], information[i, j, 1], information[i, j, 2] = ixx, ixy, iyy
            pull[i, j, 0] = sure * damping * pull[i, j, 0] + ixx * dx + ixy * dy
            pull[i, j, 1] = sure * damping * pull[i, j, 1] + ixy * dx + iyy * dy
    return information, pull, misfit
