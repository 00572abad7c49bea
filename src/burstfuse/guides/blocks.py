"""Statistics of each block of a frame."""

import numpy as np

from burstfuse.core import cfa
from burstfuse.core.jit import jit
from burstfuse.samples.cloud import BLOCK, block_shape


def block_means(values: np.ndarray, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each block of (H, W, P) values: the mean of each colour, and the variance of green."""
    strip = cfa.tiled(colours, (len(colours) + BLOCK, values.shape[1]))
    masks = (strip.reshape(len(strip), -1) == np.arange(3)[:, None, None]).astype(np.float32)
    (height, width), planes = block_shape(values.shape[:2]), values.shape[2]
    counts = np.empty((len(colours), 4, width), np.float32)  # for each row of the pattern that a block may start on
    for phase, row in enumerate(counts):
        _sum_blocks(np.ones_like(masks[0]), masks, phase, planes, row)
    means, texture = np.empty((height, width, 3), np.float32), np.empty((height, width), np.float32)
    lines = np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
    _block_means(lines, masks, planes, counts, 1 / np.maximum(counts, 1), means, texture)
    return means, texture


@jit
def _block_means(
    lines: np.ndarray,
    masks: np.ndarray,
    planes: int,
    counts: np.ndarray,
    shares: np.ndarray,
    means: np.ndarray,
    texture: np.ndarray,
) -> None:
    period, _, width = counts.shape
    sums, one = np.empty((4, width), np.float32), np.float32(1)
    for i in range(len(means)):
        top = min(i * BLOCK, len(lines) - BLOCK)  # a part block reaches back, so that it holds every colour
        _sum_blocks(lines[top:], masks, top % period, planes, sums)
        share, greens, row = shares[top % period], counts[top % period, 1], means[i].reshape(-1)
        for j in range(width):
            for c in range(3):
                row[3 * j + c] = sums[c, j] * share[c, j]
        for j in range(width):
            spread = sums[3, j] - sums[1, j] * sums[1, j] * share[1, j]
            texture[i, j] = max(spread, np.float32(0)) / max(greens[j] - one, one)


@jit
def _sum_blocks(lines: np.ndarray, masks: np.ndarray, phase: int, planes: int, sums: np.ndarray) -> None:
    """Fill (4, blocks) `sums` from the first BLOCK `lines`: red, green, blue, and green squared."""
    down, columns = np.empty(lines.shape[1], np.float32), lines.shape[1] // planes
    for term in range(4):
        mask, total = masks[term if term < 3 else 1, phase:], sums[term]
        for k in range(len(down)):
            column = np.float32(0)
            for a in range(BLOCK):
                column += mask[a, k] * lines[a, k] * (lines[a, k] if term == 3 else np.float32(1))
            down[k] = column
        if planes == 3:
            for k in range(columns):
                down[k] = down[3 * k] + down[3 * k + 1] + down[3 * k + 2]
        for j in range(columns // BLOCK):
            block = np.float32(0)
            for b in range(BLOCK):
                block += down[BLOCK * j + b]
            total[j] = block
        total[-1] = 0
        for k in range(columns - BLOCK, columns):
            total[-1] += down[k]


@jit
def clipped_blocks(counts: np.ndarray, colours: np.ndarray, level: int) -> np.ndarray:
    """(rows, columns, 3) bool: the blocks in which some sample of each colour reaches `level`."""
    rows, columns, planes = counts.shape
    clipped = np.zeros((-(-rows // BLOCK), -(-columns // BLOCK), 3), np.bool_)
    period = len(colours)
    for row in range(rows):
        line = counts[row].reshape(-1)
        highest = line[0]
        for k in range(len(line)):  # most rows have none, and this loop vectorises
            highest = max(highest, line[k])
        if highest < level:
            continue
        pattern, blocks, phase = colours[row % period], clipped[row // BLOCK], 0
        for column in range(columns):
            for plane in range(planes):
                if line[np.uint64(column * planes + plane)] >= level:
                    blocks[column // BLOCK, pattern[phase, plane]] = True
            phase = phase + 1 if phase + 1 < period else 0
    return clipped
