"""Finding the samples of a frame that land in a window. The arguments are as in `samples.FrameSamples`."""

import numpy as np

from burstfuse.core.jit import jit, run_end

MESH_PITCH = 16  # sensor pixels between the nodes that carry a frame's geometry
BLOCK = 4  # side of the square of sensor pixels that shares one weight per colour


@jit
def cells_touching(mesh: np.ndarray, first: int, last: int, top: int, left: int, height: int, width: int) -> np.ndarray:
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
def gather(
    counts: np.ndarray,
    colours: np.ndarray,
    mesh: np.ndarray,
    spans: np.ndarray,
    weights: np.ndarray,
    defects: np.ndarray,
    black: np.float32,
    gain: np.float32,
    limit: int,
    covered: tuple[int, int],
    top: int,
    left: int,
    height: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`covered` is the first column of `counts` that the mesh lies on, and their number."""
    (rows, _, planes), (skip, columns) = counts.shape, covered
    period, longest, room = len(colours), 0, 0
    for i in range(len(spans)):
        longest = max(longest, (spans[i, 1] - spans[i, 0]) * MESH_PITCH)
        room += (spans[i, 1] - spans[i, 0]) * MESH_PITCH * MESH_PITCH * planes
    xs, ys = np.empty(room, np.float32), np.empty(room, np.float32)
    values, masses = np.empty(room, np.float32), np.empty(room, np.float32)
    hues = np.empty(room, np.uint8)
    before, right, bottom, highest = np.float32(-1), np.float32(width), np.float32(height), np.uint16(limit - 1)
    # Whole rows are worked out at a time, in loops that are simple enough to be vectorised.
    edges, hue = np.empty((2, 2, longest), np.float32), np.empty(longest, np.uint8)
    weight, count, keep = np.empty(longest, np.float32), np.empty(longest, np.uint16), np.empty(longest, np.uint8)
    x, y, n = np.empty(longest, np.float32), np.empty(longest, np.float32), 0
    for i in range(len(spans)):
        first = spans[i, 0] * MESH_PITCH
        length, end = min(spans[i, 1] * MESH_PITCH, columns) - first, min((i + 1) * MESH_PITCH, rows)
        for task in range(period * planes if length > 0 else 0):
            start, plane = i * MESH_PITCH + task // planes, task % planes
            _repeat(colours[start % period, :, plane], first, hue[:length])
            _cell_edges(mesh, i, spans[i, 0], hue[:length], np.float32(left), np.float32(top), edges)
            x0, dx, y0, dy = edges[0, 0], edges[0, 1], edges[1, 0], edges[1, 1]
            for row in range(start, end, period):  # these have the same colours
                if row == start or row // BLOCK != (row - period) // BLOCK:
                    _spread(weights[row // BLOCK, first // BLOCK :], hue[:length], weight)
                line = counts[row].reshape(-1)[(skip + first) * planes + plane :]
                if planes == 1:
                    for k in range(length):
                        count[k] = line[k]
                else:
                    for k in range(length):
                        count[k] = line[k * planes]
                down = np.float32(row - i * MESH_PITCH) * np.float32(1 / MESH_PITCH)
                for k in range(length):
                    x[k], y[k] = x0[k] + down * dx[k], y0[k] + down * dy[k]
                for k in range(length):
                    inside = (x[k] > before) & (x[k] < right) & (y[k] > before) & (y[k] < bottom)
                    keep[k] = inside & (weight[k] > np.float32(0)) & (count[k] <= highest)
                if len(defects):
                    dead = defects[row, skip + first :].view(np.uint8)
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
                        values[to], masses[to] = (np.float32(count[at]) - black) * gain, weight[at]
                    for k in range(np.uint64(b - a)):
                        hues[np.uint64(n) + k] = hue[np.uint64(a) + k]
                    n, a = n + int(b - a), b
    return xs[:n], ys[:n], values[:n], masses[:n], hues[:n]


@jit
def _repeat(pattern: np.ndarray, first: int, row: np.ndarray) -> None:
    phase = first % len(pattern)
    for k in range(len(row)):
        row[k] = pattern[np.uint64(phase)]
        phase = phase + 1 if phase + 1 < len(pattern) else 0


@jit
def _cell_edges(
    mesh: np.ndarray, i: int, first: int, hue: np.ndarray, left: np.float32, top: np.float32, edges: np.ndarray
) -> None:
    """Fill (axis, 2, column) `edges`: where each column meets the top of a row of cells, and how far its bottom is."""
    terms, step = np.empty((3, 4), np.float32), np.float32(1 / MESH_PITCH)
    for axis in range(2):
        origin, tops, drops = top if axis else left, edges[axis, 0], edges[axis, 1]
        for j in range(-(-len(hue) // MESH_PITCH)):
            for colour in range(3):
                a, b = mesh[colour, i, first + j, axis], mesh[colour, i, first + j + 1, axis]
                c, d = mesh[colour, i + 1, first + j, axis], mesh[colour, i + 1, first + j + 1, axis]
                terms[colour, 0], terms[colour, 1] = a - origin, (b - a) * step
                terms[colour, 2], terms[colour, 3] = c - a, (d - c - b + a) * step
            for k in range(min(MESH_PITCH, len(hue) - j * MESH_PITCH)):
                at = np.uint64(j * MESH_PITCH + k)
                tops[at] = terms[hue[at], 0] + np.float32(k) * terms[hue[at], 1]
                drops[at] = terms[hue[at], 2] + np.float32(k) * terms[hue[at], 3]


@jit
def _spread(blocks: np.ndarray, hue: np.ndarray, row: np.ndarray) -> None:
    flat = blocks.reshape(-1)
    if blocks.shape[1] == 1:
        for j in range(-(-len(hue) // BLOCK)):
            for k in range(BLOCK):
                row[BLOCK * j + k] = flat[j]
    else:
        for k in range(len(hue)):
            row[k] = blocks[np.uint64(k) // np.uint64(BLOCK), hue[k]]
