"""Finding the samples of a frame that land in a window. The arrays are as in `cloud.FrameSamples`."""

from typing import NamedTuple

import numpy as np

from burstfuse.core.jit import jit, run_end
from burstfuse.core.window import Window
from burstfuse.samples.readout import Readout, read_line

MESH_PITCH = 16  # sensor pixels between the nodes that carry a frame's geometry
BLOCK = 4  # side of the square of sensor pixels that shares one weight per colour


class Placing(NamedTuple):
    """Where the samples land."""

    mesh: np.ndarray
    spans: np.ndarray  # the `cells_touching` the window
    part: Window  # of the sensor, on which the mesh and the weights lie


class Choice(NamedTuple):
    """Which samples count, and how much."""

    weights: np.ndarray
    defects: np.ndarray
    limit: int


@jit
def cells_touching(mesh: np.ndarray, first: int, last: int, window: Window) -> np.ndarray:
    """(rows, 2): for each row of mesh cells, the range of those that reach into the window, in any colour.

    Only the rows of nodes from `first` up to `last` are looked at.
    """
    top, left, height, width = window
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
def gather(
    readout: Readout, placing: Placing, choice: Choice, window: Window
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `cloud.Points`."""
    (mesh, spans, part), (weights, defects, limit), pattern = placing, choice, readout.colours
    period, planes, longest, room = len(pattern), pattern.shape[2], 0, 0
    for i in range(len(spans)):
        longest = max(longest, (spans[i, 1] - spans[i, 0]) * MESH_PITCH)
        room += (spans[i, 1] - spans[i, 0]) * MESH_PITCH * MESH_PITCH * planes
    xs, ys = np.empty(room, np.float32), np.empty(room, np.float32)
    values, masses, colours = np.empty(room, np.float32), np.empty(room, np.float32), np.empty(room, np.uint8)
    left, top, highest = np.float32(window.left), np.float32(window.top), np.uint16(limit - 1)
    before, right, bottom = np.float32(-1), np.float32(window.width), np.float32(window.height)
    # Whole rows are worked out at a time, in loops that are simple enough to be vectorised.
    edges, colour = np.empty((2, 2, longest), np.float32), np.empty(longest, np.uint8)
    weight, count, keep = np.empty(longest, np.float32), np.empty(longest, np.uint16), np.empty(longest, np.uint8)
    x, y, value, n = np.empty(longest, np.float32), np.empty(longest, np.float32), np.empty(longest, np.float32), 0
    for i in range(len(spans)):
        first = spans[i, 0] * MESH_PITCH
        length, end = min(spans[i, 1] * MESH_PITCH, part.width) - first, min((i + 1) * MESH_PITCH, part.height)
        for task in range(period * planes if length > 0 else 0):
            start, plane = i * MESH_PITCH + task // planes, task % planes
            _repeat(pattern[start % period, :, plane], first, colour[:length])
            _cell_edges(mesh, i, spans[i, 0], colour[:length], left, top, edges)
            x0, dx, y0, dy = edges[0, 0], edges[0, 1], edges[1, 0], edges[1, 1]
            for row in range(start, end, period):  # these have the same colours
                if row == start or row // BLOCK != (row - period) // BLOCK:
                    _spread(weights[row // BLOCK, first // BLOCK :], colour[:length], weight)
                read_line(readout, (part.top + row, part.left + first, plane), colour[:length], count, value)
                down = np.float32(row - i * MESH_PITCH) * np.float32(1 / MESH_PITCH)
                for k in range(length):
                    x[k], y[k] = x0[k] + down * dx[k], y0[k] + down * dy[k]
                for k in range(length):
                    inside = (x[k] > before) & (x[k] < right) & (y[k] > before) & (y[k] < bottom)
                    keep[k] = inside & (weight[k] > np.float32(0)) & (count[k] <= highest)
                if len(defects):
                    dead = defects[part.top + row, part.left + first :].view(np.uint8)
                    for k in range(length):
                        keep[k] &= dead[k] ^ 1
                a = np.int64(0)
                while a < length:  # each run of samples to keep
                    a = run_end(keep[:length], a, np.uint8(0))
                    b = run_end(keep[:length], a, np.uint8(1))
                    for k in range(np.uint64(b - a)):
                        at, to = np.uint64(a) + k, np.uint64(n) + k
                        xs[to], ys[to] = x[at], y[at]
                    for k in range(np.uint64(b - a)):
                        at, to = np.uint64(a) + k, np.uint64(n) + k
                        values[to], masses[to] = value[at], weight[at]
                    for k in range(np.uint64(b - a)):
                        colours[np.uint64(n) + k] = colour[np.uint64(a) + k]
                    n, a = n + int(b - a), b
    return xs[:n], ys[:n], values[:n], masses[:n], colours[:n]


@jit
def _repeat(pattern: np.ndarray, first: int, row: np.ndarray) -> None:
    phase = first % len(pattern)
    for k in range(len(row)):
        row[k] = pattern[np.uint64(phase)]
        phase = phase + 1 if phase + 1 < len(pattern) else 0


@jit
def _cell_edges(
    mesh: np.ndarray, i: int, first: int, colours: np.ndarray, left: np.float32, top: np.float32, edges: np.ndarray
) -> None:
    """Fill (axis, 2, column) `edges`: where each column meets the top of a row of cells, and how far its bottom is."""
    terms, step = np.empty((3, 4), np.float32), np.float32(1 / MESH_PITCH)
    for axis in range(2):
        origin, tops, drops = top if axis else left, edges[axis, 0], edges[axis, 1]
        for j in range(-(-len(colours) // MESH_PITCH)):
            for colour in range(3):
                a, b = mesh[colour, i, first + j, axis], mesh[colour, i, first + j + 1, axis]
                c, d = mesh[colour, i + 1, first + j, axis], mesh[colour, i + 1, first + j + 1, axis]
                terms[colour, 0], terms[colour, 1] = a - origin, (b - a) * step
                terms[colour, 2], terms[colour, 3] = c - a, (d - c - b + a) * step
            for k in range(min(MESH_PITCH, len(colours) - j * MESH_PITCH)):
                at = np.uint64(j * MESH_PITCH + k)
                tops[at] = terms[colours[at], 0] + np.float32(k) * terms[colours[at], 1]
                drops[at] = terms[colours[at], 2] + np.float32(k) * terms[colours[at], 3]


@jit
def _spread(blocks: np.ndarray, colours: np.ndarray, row: np.ndarray) -> None:
    flat = blocks.reshape(-1)
    if blocks.shape[1] == 1:
        for j in range(-(-len(colours) // BLOCK)):
            for k in range(BLOCK):
                row[BLOCK * j + k] = flat[j]
    else:
        for k in range(len(colours)):
            row[k] = blocks[np.uint64(k) // np.uint64(BLOCK), colours[k]]
