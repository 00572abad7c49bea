"""How a frame differs from the reference, block by block: what the trust network is shown.

Everything is a ratio to the noise, so that neither brightness nor ISO matters, and is compressed where it is large.
"""

from typing import NamedTuple

import numpy as np

from burstfuse.core.jit import jit
from burstfuse.samples.cloud import BLOCK

CHANNELS = 16
SMOOTHED = 9 * BLOCK**2  # pixels behind each of a `View`'s local colours


class Greys(NamedTuple):
    """Stabilised grey guides, with two pixels for each block and a border of one."""

    own: np.ndarray
    seen: np.ndarray  # the reference, at the same places


class Blocks(NamedTuple):
    own: np.ndarray  # (rows, columns, 4) the frame's local red, green, blue and texture
    seen: np.ndarray  # the reference's, at the same places
    lost_detail: np.ndarray  # (rows, columns) the reference's detail energy less the frame's, noise aside
    clipped: np.ndarray  # (rows, columns) 1 where either is clipped
    inside: np.ndarray  # (rows, columns) 1 where the reference saw the place, else 0
    landing: np.ndarray  # (rows, columns, 2) where each block lies among the reference's


class Conditions(NamedTuple):
    """What holds for the whole frame."""

    own_noise: np.ndarray  # (2, 3) shot and read terms of the frame
    noise: np.ndarray  # those of the reference
    shares: np.ndarray  # (3,) samples of each colour per pixel
    period: np.float32  # of the colour pattern
    shortfall: np.float32  # how many times the noise's variance seems to be underrated
    softness: np.float32  # see `evidence.Overall`
    octaves: np.float32  # log2 of the number of frames
    every: int  # the network is shown one block in so many, along each axis


@jit
def grey_moments(greys: Greys) -> np.ndarray:
    """(5, rows, columns) block means: of the difference, its square, its product with each slope, and slope squared."""
    own, seen = greys
    rows, columns = len(own) // 2 - 1, own.shape[1] // 2 - 1
    moments, terms = np.zeros((5, rows, columns), np.float32), np.empty((5, 2 * columns), np.float32)
    quarter = np.float32(0.25)
    for y in range(2 * rows):
        up, mid, down, ref_up, ref_mid, ref_down = own[y], own[y + 1], own[y + 2], seen[y], seen[y + 1], seen[y + 2]
        for x in range(2 * columns):
            gap = mid[x + 1] - ref_mid[x + 1]
            # The slopes are those of the mean of both, whose noise is independent of the difference's.
            across = quarter * (mid[x + 2] - mid[x] + ref_mid[x + 2] - ref_mid[x])
            along = quarter * (down[x + 1] - up[x + 1] + ref_down[x + 1] - ref_up[x + 1])
            terms[0, x], terms[1, x], terms[2, x], terms[3, x] = gap, gap * gap, gap * across, gap * along
            terms[4, x] = across * across + along * along
        for k in range(5):
            line, total = terms[k], moments[k, y // 2]
            for j in range(columns):
                total[j] += quarter * (line[2 * j] + line[2 * j + 1])
    return moments


@jit
def describe(moments: np.ndarray, blocks: Blocks, given: Conditions, features: np.ndarray) -> None:
    """Fill the top left of the (rows, columns, CHANNELS) `features`."""
    rows, columns = blocks.clipped.shape
    planes = np.empty((CHANNELS, columns), np.float32)
    zero, half, one, per_variance = np.float32(0), np.float32(0.5), np.float32(1), np.float32(1) / given.shortfall
    per_sigma, periods = np.sqrt(per_variance), np.float32(BLOCK) / given.period
    for i in range(rows):
        own, seen, inside = blocks.own[i].reshape(-1), blocks.seen[i].reshape(-1), blocks.inside[i]
        for j in range(columns):
            sigmas = inside[j] * per_sigma
            along_slope = sigmas / np.sqrt(moments[4, i, j] + half)
            planes[0, j], planes[1, j] = sigmas * moments[0, i, j], sigmas * sigmas * moments[1, i, j]
            planes[2, j], planes[3, j] = along_slope * moments[2, i, j], along_slope * moments[3, i, j]
            planes[4, j], planes[5, j] = per_variance * moments[4, i, j], sigmas * sigmas * blocks.lost_detail[i, j]
        for c in range(3):
            shot, read = given.own_noise[0, c] + given.noise[0, c], given.own_noise[1, c] + given.noise[1, c]
            samples = np.float32(SMOOTHED) * given.shares[c] * per_variance
            for j in range(columns):
                precision = np.sqrt(samples / (shot * max(seen[4 * j + c], zero) + read))
                planes[6 + c, j] = half * inside[j] * (own[4 * j + c] - seen[4 * j + c]) * precision
        own_shot, own_read, shot, read = (
            given.own_noise[0, 1],
            given.own_noise[1, 1],
            given.noise[0, 1],
            given.noise[1, 1],
        )
        for j in range(columns):
            light = max(seen[4 * j + 1], zero)
            own_variance, variance = own_shot * light + own_read, shot * light + read
            precision = np.float32(2) * per_variance / (own_variance + variance)
            planes[9, j], planes[10, j] = (
                (own[4 * j + 3] - own_variance) * precision,
                (seen[4 * j + 3] - variance) * precision,
            )
            planes[11, j] = light * np.sqrt(precision)
        landing = blocks.landing[i].reshape(-1)
        for j in range(columns):  # frames that lie whole periods apart alias alike, so they should differ less
            x, y = (
                (landing[2 * j] - np.float32(j * given.every)) * periods,
                (landing[2 * j + 1] - np.float32(i * given.every)) * periods,
            )
            planes[12, j] = np.float32(4) * max(abs(x - np.rint(x)), abs(y - np.rint(y)))
        planes[13], planes[14], planes[15] = blocks.clipped[i], np.float32(4) * given.softness, given.octaves - one
        _compress(planes.reshape(-1))
        row = features[i].reshape(-1)
        for j in range(columns):
            for k in range(CHANNELS):
                row[CHANNELS * j + k] = planes[k, j]


@jit
def _compress(values: np.ndarray) -> None:
    """In place: half of log2(1 + |x|) with the sign of x, in straight pieces, read from the bits of the float."""
    for k in range(len(values)):
        bits = np.float32(np.float32(1) + abs(values[k])).view(np.int32)
        values[k] = np.copysign(np.float32(bits - np.int32(127 << 23)) * np.float32(0.5 / (1 << 23)), values[k])
