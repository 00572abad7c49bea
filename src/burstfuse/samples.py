"""A burst as a cloud of samples: what the pipeline hands to a model.

Positions are (x, y) in output pixels, with pixel centres at whole numbers. Values are linear, at
the reference frame's exposure. A weight is the reference's noise variance over the sample's, times
how far the sample is trusted, so that an ordinary sample weighs 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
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
    weights: np.ndarray  # (ceil(H / BLOCK), ceil(W / BLOCK), 3) float32
    defects: np.ndarray  # (H, W) bool, samples to leave out, or NO_DEFECTS
    limit: int = NO_LIMIT  # counts from here up are clipped, and left out too

    def points(self, window: Window) -> Points:
        levels = np.float32(self.black), np.float32(self.gain)
        return Points(
            *_gather(self.counts, self.colours, *levels, self.mesh, self.weights, self.defects, self.limit, *window)
        )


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
def _cells_touching(mesh: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    """(N, 2) row and column of each mesh cell that reaches into the window, in any colour."""
    rows, columns = mesh.shape[1] - 1, mesh.shape[2] - 1
    sides = np.empty((rows + 1, columns + 1), np.uint8)  # a bit for each side that a node lies beyond
    for i in range(rows + 1):
        for j in range(columns + 1):
            shared = 15
            for c in range(3):
                x, y = mesh[c, i, j, 0] - left, mesh[c, i, j, 1] - top
                shared &= (x <= -1) + 2 * (x >= width) + 4 * (y <= -1) + 8 * (y >= height)
            sides[i, j] = shared
    cells = np.empty((rows * columns, 2), np.int32)
    n = 0
    for i in range(rows):
        for j in range(columns):
            if sides[i, j] & sides[i, j + 1] & sides[i + 1, j] & sides[i + 1, j + 1] == 0:
                cells[n, 0], cells[n, 1] = i, j
                n += 1
    return cells[:n]


@jit
def _gather(
    counts: np.ndarray,
    colours: np.ndarray,
    black: np.float32,
    gain: np.float32,
    mesh: np.ndarray,
    weights: np.ndarray,
    defects: np.ndarray,
    limit: int,
    top: int,
    left: int,
    height: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    cells = _cells_touching(mesh, top, left, height, width)
    rows, columns, planes = counts.shape
    period = len(colours)
    room = len(cells) * MESH_PITCH * MESH_PITCH * planes + 1
    xs, ys = np.empty(room, np.float32), np.empty(room, np.float32)
    values, masses = np.empty(room, np.float32), np.empty(room, np.float32)
    hues = np.empty(room, np.uint8)
    step, right, bottom = np.float32(1 / MESH_PITCH), np.float32(width), np.float32(height)
    origin = (np.float32(left), np.float32(top))
    line = np.empty((3, 2, 2), np.float32)  # per colour and axis: where a row of the cell starts, and its slope
    n = np.uint64(0)  # indices are unsigned, which spares numba its check for negative ones
    for cell in range(len(cells)):
        i, j = cells[cell, 0], cells[cell, 1]
        first = j * MESH_PITCH
        for row in range(i * MESH_PITCH, min((i + 1) * MESH_PITCH, rows)):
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
                    weight = weights[block_row, column // np.uint64(BLOCK), hue]
                    xs[n], ys[n], masses[n], hues[n] = x, y, weight, hue
                    count = counts[r, column, plane]
                    values[n] = (np.float32(count) - black) * gain
                    keep = (weight > 0) & (count < limit) & (x > -1) & (x < right) & (y > -1) & (y < bottom)
                    if len(defects) and defects[r, column]:
                        keep = False
                    n += np.uint64(keep)
    return xs[:n], ys[:n], values[:n], masses[:n], hues[:n]
