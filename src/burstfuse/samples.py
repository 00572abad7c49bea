"""A burst as a cloud of samples: what the pipeline hands to a model.

Positions are (x, y) in output pixels, with pixel centres at whole numbers. Values are linear, at
the reference frame's exposure. A weight is the reference's noise variance over the sample's, times
how far the sample is trusted, so that an ordinary sample weighs 1.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from burstfuse.jit import jit
from burstfuse.noise import NoiseModel

MESH_PITCH = 16  # sensor pixels between the nodes that carry a frame's geometry
BLOCK = 4  # side of the square of sensor pixels that shares one weight per colour
NO_LIMIT = 65536
NO_DEFECTS = np.zeros((0, 0), np.bool_)


class Window(NamedTuple):
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int

    def grown(self, margin: int) -> "Window":
        return Window(self.top - margin, self.left - margin, self.height + 2 * margin, self.width + 2 * margin)

    def snapped(self, multiple: int) -> "Window":
        """The smallest window around this one whose edges lie on multiples of `multiple`."""
        top, left = self.top // multiple * multiple, self.left // multiple * multiple
        bottom, right = (-(-end // multiple) * multiple for end in (self.top + self.height, self.left + self.width))
        return Window(top, left, bottom - top, right - left)

    def overlap(self, other: "Window") -> "Window":
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom = min(self.top + self.height, other.top + other.height)
        return Window(top, left, bottom - top, min(self.left + self.width, other.left + other.width) - left)

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return slice(top, top + self.height), slice(left, left + self.width)


class Points(NamedTuple):
    """Samples as (N,) arrays, placed relative to a window's first pixel."""

    x: np.ndarray  # float32
    y: np.ndarray  # float32
    value: np.ndarray  # float32
    weight: np.ndarray  # float32
    colour: np.ndarray  # uint8: 0 red, 1 green, 2 blue

    @classmethod
    def joined(cls, parts: Iterable["Points"]) -> "Points":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def picked(self, which: np.ndarray | slice) -> "Points":
        return Points(*(field[which] for field in self))


class Source(Protocol):
    """Anything that holds samples."""

    def points(self, window: Window) -> Points:
        """The samples of positive weight with -1 < x < width and -1 < y < height."""
        ...


@dataclass(frozen=True, eq=False)
class FrameSamples:
    """One frame's samples, kept as the sensor's integers until a window of them is needed."""

    counts: np.ndarray  # (H, W, P) uint16; P is 1 for a mosaic and 3 for full colour
    colours: np.ndarray  # (period, period, P) uint8
    black: float  # value = (count - black) * gain
    gain: float
    mesh: np.ndarray  # (3, rows, columns, 2) float32: per colour, where the `mesh_nodes` land
    weights: np.ndarray  # (ceil(H / BLOCK), ceil(W / BLOCK), 3) float32; or 1 for all three colours
    defects: np.ndarray  # (H, W) bool, samples to leave out, or NO_DEFECTS
    limit: int = NO_LIMIT  # counts from here up are clipped, and left out too

    @property
    def ceiling(self) -> float:
        """`limit` as a value, less a little for what interpolation does to a clipped sample."""
        return np.inf if self.limit == NO_LIMIT else 0.97 * (self.limit - self.black) * self.gain

    def points(self, window: Window) -> Points:
        levels = np.float32(self.black), np.float32(self.gain)
        highest, lowest = self._row_extents
        first, last = np.searchsorted(lowest, window.top - 1), np.searchsorted(highest, window.top + window.height)
        spans = _cells_touching(self.mesh, max(int(first) - 1, 0), int(last) + 1, *window)
        arrays = self.counts, self.colours, self.mesh, spans, self.weights, self.defects
        return Points(*_gather(*arrays, *levels, self.limit, *window))

    @cached_property
    def _row_extents(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row of nodes: the least y from there on, and the greatest y up to there."""
        y = self.mesh[..., 1]
        return np.minimum.accumulate(y.min((0, 2))[::-1])[::-1], np.maximum.accumulate(y.max((0, 2)))


@dataclass(frozen=True, eq=False)
class Cloud:
    """All the samples of one picture."""

    sources: Sequence[Source]  # the reference first
    noise: NoiseModel  # of a sample of weight 1
    size: tuple[int, int]  # (height, width) of the output
    scale: float = 1.0  # output pixels per sensor pixel

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.size)


def mesh_nodes(size: tuple[int, int]) -> np.ndarray:
    """(rows, columns, 2) float32 sensor positions (x, y) of the mesh that covers a frame of `size`."""
    ys, xs = (np.arange((n - 1) // MESH_PITCH + 2, dtype=np.float32) * MESH_PITCH for n in size)
    return np.stack(np.meshgrid(xs, ys), -1)


def block_shape(size: tuple[int, int]) -> tuple[int, int]:
    return -(-size[0] // BLOCK), -(-size[1] // BLOCK)


@jit
def _cells_touching(
    mesh: np.ndarray, first: int, last: int, top: int, left: int, height: int, width: int
) -> np.ndarray:
    """(rows, 2): for each row of mesh cells, the range of those that reach into the window, in any colour.

    Only the rows of nodes from `first` up to `last` are looked at.
    """
    rows, columns, last = mesh.shape[1] - 1, mesh.shape[2] - 1, min(last, mesh.shape[1])
    sides = np.empty((rows + 1, columns + 1), np.uint8)  # a bit for each side that a node lies beyond
    sides[first:last] = 15
    for c in range(3):
        for i in range(first, last):
            for j in range(columns + 1):
                x, y = mesh[c, i, j, 0] - np.float32(left), mesh[c, i, j, 1] - np.float32(top)
                sides[i, j] &= (x <= -1) + 2 * (x >= width) + 4 * (y <= -1) + 8 * (y >= height)
    spans = np.zeros((rows, 2), np.int64)
    for i in range(first, last - 1):
        for j in range(columns):
            if sides[i, j] & sides[i, j + 1] & sides[i + 1, j] & sides[i + 1, j + 1] == 0:
                spans[i, 0], spans[i, 1] = spans[i, 0] if spans[i, 1] else j, j + 1
    return spans


@jit
def _gather(
    counts: np.ndarray,
    colours: np.ndarray,
    mesh: np.ndarray,
    spans: np.ndarray,
    weights: np.ndarray,
    defects: np.ndarray,
    black: np.float32,
    gain: np.float32,
    limit: int,
    top: int,
    left: int,
    height: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows, columns, planes = counts.shape
    period, last_weight = len(colours), np.uint8(weights.shape[2] - 1)
    room = (spans[:, 1] - spans[:, 0]).sum() * MESH_PITCH * MESH_PITCH * planes + 1
    xs, ys = np.empty(room, np.float32), np.empty(room, np.float32)
    values, masses = np.empty(room, np.float32), np.empty(room, np.float32)
    hues = np.empty(room, np.uint8)
    step, right, bottom = np.float32(1 / MESH_PITCH), np.float32(width), np.float32(height)
    origin = (np.float32(left), np.float32(top))
    line = np.empty((3, 2, 2), np.float32)  # per colour and axis: where a row of the cell starts, and its slope
    n = np.uint64(0)  # indices are unsigned, which spares numba its check for negative ones
    for row in range(rows):  # in reading order, in which the lattice that they go to is fetched fastest
        i = row // MESH_PITCH
        for j in range(spans[i, 0], spans[i, 1]):
            first = j * MESH_PITCH
            down = np.float32(row - i * MESH_PITCH) * step
            for c in range(3):
                for axis in range(2):
                    a, b = mesh[c, i, j, axis], mesh[c, i, j + 1, axis]
                    start = a - origin[axis] + down * (mesh[c, i + 1, j, axis] - a)
                    end = b - origin[axis] + down * (mesh[c, i + 1, j + 1, axis] - b)
                    line[c, axis, 0], line[c, axis, 1] = start, (end - start) * step
            r, block_row, pattern_row = np.uint64(row), np.uint64(row // BLOCK), np.uint64(row % period)
            for plane in range(planes):
                phase = first % period
                for k in range(min(MESH_PITCH, columns - first)):
                    column = np.uint64(first + k)
                    hue = colours[pattern_row, np.uint64(phase), plane]
                    phase = phase + 1 if phase + 1 < period else 0
                    x = line[hue, 0, 0] + np.float32(k) * line[hue, 0, 1]
                    y = line[hue, 1, 0] + np.float32(k) * line[hue, 1, 1]
                    weight = weights[block_row, column // np.uint64(BLOCK), min(hue, last_weight)]
                    xs[n], ys[n], masses[n], hues[n] = x, y, weight, hue
                    count = counts[r, column, plane]
                    values[n] = (np.float32(count) - black) * gain
                    keep = (weight > 0) & (count < limit) & (x > -1) & (x < right) & (y > -1) & (y < bottom)
                    if len(defects) and defects[r, column]:
                        keep = False
                    n += np.uint64(keep)
    return xs[:n], ys[:n], values[:n], masses[:n], hues[:n]
