"""Which samples lie around each pixel (CKN, sections 3.1 and 3.6).

The paper clusters the samples and searches with FAISS. Warped grids fill the plane evenly, so here they are sorted
into square buckets instead, once, and each pixel reads the few buckets that its window touches: exact, and in
constant time for each neighbour.
"""

from typing import NamedTuple

import numpy as np

from burstfuse.core.jit import jit
from burstfuse.core.window import Window
from burstfuse.samples.cloud import Cloud

RADIUS = 4  # sensor pixels: the window is 8 x 8, which holds 64 samples of each frame
PER_FRAME = (2 * RADIUS) ** 2
RINGS = 128  # neighbours are ordered by squared distance, to within 1 / RINGS of the largest


class Neighbours(NamedTuple):
    """For P pixels, K samples each, nearest first. Unused places have weight 0."""

    offset: np.ndarray  # (P, K, 2) float32 (x, y) from the pixel, over the radius: the paper's delta
    value: np.ndarray  # (P, K) float32
    weight: np.ndarray  # (P, K) float32
    colour: np.ndarray  # (P, K) uint8


class SampleIndex:
    """The samples around a window of a cloud, ready for look-ups."""

    def __init__(self, cloud: Cloud, window: Window) -> None:
        self.radius = RADIUS * cloud.scale
        self.margin = int(np.ceil(self.radius)) + 1
        reach = window.grown(self.margin)
        points = cloud.points(reach)
        self.columns = reach.width + 1
        bucket = (np.floor(points.y).astype(np.int64) + 1) * self.columns + np.floor(points.x).astype(np.int64) + 1
        self.starts, order = _sort(bucket, (reach.height + 1) * self.columns)
        self.points = points.picked(order)

    def around(self, pixels: np.ndarray, count: int) -> Neighbours:
        """Every sample with -radius <= dx, dy < radius of each (P, 2) row and column; if over `count`, the nearest."""
        at = (pixels + self.margin).astype(np.int64)
        return Neighbours(*_search(at, self.starts, self.columns, np.float32(self.radius), count, *self.points))


@jit
def _sort(bucket: np.ndarray, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: where each bucket starts, and the order."""
    starts = np.zeros(buckets + 1, np.int64)
    for b in bucket:
        starts[b + 1] += 1
    starts = np.cumsum(starts)
    order, free = np.empty(len(bucket), np.int64), starts.copy()
    for n in range(len(bucket)):
        order[free[bucket[n]]] = n
        free[bucket[n]] += 1
    return starts, order


@jit
def _search(
    pixels: np.ndarray,
    starts: np.ndarray,
    columns: int,
    radius: np.float32,
    count: int,
    xs: np.ndarray,
    ys: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    colours: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    offset = np.zeros((len(pixels), count, 2), np.float32)
    value, weight = np.zeros((len(pixels), count), np.float32), np.zeros((len(pixels), count), np.float32)
    colour = np.zeros((len(pixels), count), np.uint8)
    found, rings = np.empty(len(xs), np.uint32), np.empty(len(xs), np.uint32)
    free = np.empty(RINGS + 2, np.uint32)
    reach, per_radius = int(np.ceil(radius)), np.float32(1) / radius
    for p in range(len(pixels)):
        row, column = pixels[p, 0], pixels[p, 1]
        x, y, total = np.float32(column), np.float32(row), 0
        free[:] = 0
        for line in range(row + 1 - reach, row + 1 + reach):  # the buckets of one line follow each other
            first, last = starts[line * columns + column + 1 - reach], starts[line * columns + column + 1 + reach]
            for n in range(np.uint64(first), np.uint64(last)):
                dx, dy = xs[n] - x, ys[n] - y
                if -radius <= dx < radius and -radius <= dy < radius:
                    ring = np.uint32((dx * dx + dy * dy) * per_radius * per_radius * np.float32(RINGS / 2))
                    found[total], rings[total] = n, ring
                    free[ring + 1] += 1
                    total += 1
        for inner in range(RINGS + 1):
            free[inner + 1] += free[inner]
        for m in range(total):
            n, k = found[m], free[rings[m]]
            free[rings[m]] += 1
            if k < count:
                offset[p, k, 0], offset[p, k, 1] = (xs[n] - x) * per_radius, (ys[n] - y) * per_radius
                value[p, k], weight[p, k], colour[p, k] = values[n], weights[n], colours[n]
    return offset, value, weight, colour
