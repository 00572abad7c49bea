"""From samples to the fast network's input. Training and merging both come through here.

Each sample is splatted bilinearly onto a lattice of half-pixel pitch. A convolution over that lattice
then equals a continuous, piecewise bilinear kernel evaluated at every sample's true offset. The lattice is
folded into cells of 2 x 2 pixels and expressed in ratios only, so that scaling signal and noise together
scales the output exactly.
"""

from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.core.jit import add_four, jit
from burstfuse.core.window import Window
from burstfuse.samples.cloud import Cloud, Points

# A cell's channels. The first RESIDUALS are linear in the samples' values: the basis filters act on those.
NODE_RESIDUAL, PIXEL_RESIDUAL, REFERENCE_RESIDUAL, RESIDUALS = 0, 48, 60, 72
NODE_WEIGHT, REFERENCE_WEIGHT, CONTEXT, CHANNELS = 72, 120, 132, 148
NARROW, WIDE = 0.9, 4.5  # sigma, in cells, of the two blurs that give the local mean colour
TINY = 1e-12
BAND = 64  # rows of pixels that are splatted at a time, so that their lattice stays in the cache
RUN = 512  # samples at a time


class Lattice(NamedTuple):
    features: np.ndarray  # (H/2, W/2, CHANNELS)
    base: np.ndarray  # (H/2, W/2, 12): the local mean colour at each of a cell's pixels, colour first
    scale: np.ndarray  # (H/2, W/2, 12): likewise, the unit in which residuals go in and come out
    activity: np.ndarray  # (H/2, W/2, 1): 0 where the samples are flat and clean, up to 1 in texture or noise


def build(cloud: Cloud, window: Window) -> Lattice:
    """`window` has even sides."""
    starts = range(0, window.height, BAND)
    bands = [_splatted(cloud, window._replace(top=window.top + row, height=BAND).overlap(window)) for row in starts]
    base, scale, density, context = _local_statistics(np.concatenate([sums for _, _, sums in bands], 1), cloud)
    features = np.empty((*base.shape[:2], CHANNELS), np.float32)
    pixel_base = np.empty((*base.shape[:2], 12), np.float32)
    padded = cv2.copyMakeBorder(base, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    for row, (nodes, reference, _) in zip(starts, bands, strict=True):
        cells = [array[row // 2 : (row + BAND) // 2] for array in (scale, density, context, features, pixel_base)]
        _fold(nodes, reference, padded[row // 2 :], *cells)
    return Lattice(features, pixel_base, scale.repeat(4, 2), context[..., -1:].copy())


def blank(side: int) -> Lattice:
    """Zeros, for `side` x `side` pixels."""
    return Lattice(*(np.zeros((side // 2, side // 2, channels), np.float32) for channels in (CHANNELS, 12, 12, 1)))


def to_pixels(cells: np.ndarray) -> np.ndarray:
    """(H/2, W/2, 12), laid out as `Lattice.base` is -> (H, W, 3)."""
    pixels = np.empty((2 * len(cells), 2 * cells.shape[1], 3), np.float32)
    for channel, (colour, row, column) in enumerate(np.ndindex(3, 2, 2)):
        pixels[row::2, column::2, colour] = cells[..., channel]
    return pixels


def _splatted(cloud: Cloud, band: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lattice of all the samples, that of the reference's alone, and the first one's `_cell_sums`."""
    nodes, reference = empty_lattice(band, 2), empty_lattice(band, 1)
    for index, source in enumerate(cloud.sources):
        points = source.points(band)
        splat(nodes, points, 2)
        if index == 0:  # kept apart too, so that the network can tell a ghost or a blur from the scene
            splat(reference, points, 1)
    return nodes, reference, _cell_sums(nodes)


def empty_lattice(window: Window, per_pixel: int) -> np.ndarray:
    """(3, rows, columns, 2) sums of weight * value and of weight. Node 0 lies one pixel outside the window."""
    return np.zeros((3, (window.height + 2) * per_pixel + 1, (window.width + 2) * per_pixel + 1, 2), np.float32)


def splat(lattice: np.ndarray, points: Points, per_pixel: int) -> None:
    _splat(lattice, np.float32(per_pixel), *points)


@jit
def _splat(
    lattice: np.ndarray,
    per_pixel: np.float32,
    xs: np.ndarray,
    ys: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    colours: np.ndarray,
) -> None:
    flat, rows, columns = lattice.reshape(-1), np.int32(lattice.shape[1]), np.int32(lattice.shape[2])
    places, rights, lowers = np.empty(RUN, np.uint32), np.empty(RUN, np.float32), np.empty(RUN, np.float32)
    for start in range(0, len(xs), RUN):
        x, y, value, weight = xs[start : start + RUN], ys[start:], values[start:], weights[start:]
        colour = colours[start:]
        for n in range(len(x)):  # on its own, this part is vectorised
            across, down = x[n] * per_pixel + per_pixel, y[n] * per_pixel + per_pixel
            j, i = np.int32(across), np.int32(down)
            rights[n], lowers[n] = across - np.float32(j), (down - np.float32(i)) * weight[n]
            places[n] = ((np.int32(colour[n]) * rows + i) * columns + j) * 2
        for n in range(len(x)):
            at, left, right = np.uint64(places[n]), np.float32(1) - rights[n], rights[n]
            a, c = left * value[n], right * value[n]
            add_four(flat, at, weight[n] - lowers[n], a, left, c, right)
            add_four(flat, at + np.uint64(2 * columns), lowers[n], a, left, c, right)


@jit
def _cell_sums(nodes: np.ndarray) -> np.ndarray:
    """(3, H/2, W/2, 3): each cell's weight * value, weight, and weight * (mean value)^2, per colour."""
    rows, columns = (nodes.shape[1] - 5) // 4, (nodes.shape[2] - 5) // 4
    sums = np.empty((3, rows, columns, 3), np.float32)
    for c in range(3):
        for i in range(rows):
            for j in range(columns):
                total, weight = np.float32(0), np.float32(0)
                for a in range(4):
                    for b in range(4):
                        total += nodes[c, np.uint64(4 * i + 2 + a), np.uint64(4 * j + 2 + b), 0]
                        weight += nodes[c, np.uint64(4 * i + 2 + a), np.uint64(4 * j + 2 + b), 1]
                sums[0, i, j, c], sums[1, i, j, c] = total, weight
                sums[2, i, j, c] = total * total / (weight + np.float32(TINY))
    return sums


def _local_statistics(sums: np.ndarray, cloud: Cloud) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Per cell: base, scale and weight per cell, each (.., 3), and the 16 context channels plus activity."""
    spread = cloud.scale**0.5  # a larger output has sparser samples

    def blur(plane: np.ndarray, sigma: float) -> np.ndarray:
        side = 2 * round(2.6 * sigma * spread - 0.2) + 1
        return cv2.GaussianBlur(plane, (side, side), sigma * spread, borderType=cv2.BORDER_REFLECT)

    narrow = np.stack([blur(plane, NARROW) for plane in sums])
    wide = np.stack([blur(plane, WIDE) for plane in sums[:2]])
    cells = np.float32(4 * np.pi * (NARROW * spread) ** 2)  # how many the narrow blur averages, in effect
    base, scale, density, context = _statistics(narrow, wide, cloud.noise.shot, cloud.noise.read, cells)
    np.log(context[0], out=context[0])
    zoom = np.full((*base.shape[:2], 1), np.log2(cloud.scale), np.float32)
    return (
        base,
        scale,
        density,
        np.concatenate([context[0, ..., :9] * 0.5, context[1, ..., :6], zoom, context[1, ..., 6:7]], -1),
    )


@jit
def _statistics(
    narrow: np.ndarray, wide: np.ndarray, shot: np.ndarray, read: np.ndarray, cells: np.float32
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows, columns = narrow.shape[1:3]
    base, scale = np.empty((rows, columns, 3), np.float32), np.empty((rows, columns, 3), np.float32)
    density = np.empty((rows, columns, 3), np.float32)
    context = np.empty((2, rows, columns, 9), np.float32)  # ratios to take the logarithm of, and the others
    near, far = np.empty(3, np.float32), np.empty(3, np.float32)
    noise, colour_mix = np.empty(3, np.float32), np.empty(3, np.float32)
    zero, tiny, fill = np.float32(0), np.float32(TINY), np.float32(0.01)
    for i in range(rows):
        for j in range(columns):
            surprise = zero
            for c in range(3):
                far[c] = wide[0, i, j, c] / (wide[1, i, j, c] + tiny)
                weight = narrow[1, i, j, c] + fill * wide[1, i, j, c] + np.float32(1e-5)
                near[c] = far[c] + (narrow[0, i, j, c] - far[c] * narrow[1, i, j, c]) / weight
                density[i, j, c] = weight
                noise[c] = (shot[c] * max(near[c], zero) + read[c]) / weight + np.float32(1e-24)
                surprise += min((near[c] - far[c]) ** 2 * cells / noise[c], np.float32(1e6))
            # The wide mean is cleaner; the narrow one takes over where they differ by more than noise, so
            # that a bright window does not leak into the dark wall beside it.
            blend = surprise * surprise / (surprise * surprise + np.float32(60))
            total, energy, unrest = zero, zero, zero
            for c in range(3):
                level = far[c] + blend * (near[c] - far[c])
                square = narrow[2, i, j, c] - level * (np.float32(2) * narrow[0, i, j, c] - level * narrow[1, i, j, c])
                contrast = max(square, zero) / density[i, j, c]
                base[i, j, c] = level
                unrest += noise[c] + contrast * np.float32(0.5)
                energy += level * level * np.float32(0.03)
                colour_mix[c] = np.sqrt(far[c] * far[c] + noise[c] * np.float32(0.25))
                total += colour_mix[c]
            energy += unrest
            context[1, i, j, 6] = min(np.float32(2) * np.sqrt(unrest / energy), np.float32(1))
            # One factor for the three colours, in proportion to the local colour: a change of brightness then looks
            # the same in each, and a linear filter can carry detail from one colour to another.
            factor = np.sqrt(energy / np.float32(3)) / (total * np.float32(1.3 / 3))
            for c in range(3):
                scale[i, j, c] = (colour_mix[c] + np.float32(0.1) * total) * factor
            total *= np.float32(1.3) * factor
            for c in range(3):
                unit, step = scale[i, j, c], base[i, j, c] - far[c]
                context[0, i, j, c] = np.sqrt(noise[c]) / unit * np.float32(3) + np.float32(0.01)
                context[0, i, j, 3 + c] = (np.float32(3) * unit / total + np.float32(0.01)) ** 2
                context[0, i, j, 6 + c] = min(max(density[i, j, c], np.float32(0.02)), np.float32(64)) / np.float32(4)
                context[1, i, j, c] = np.float32(2) * step / (unit + abs(step) * np.float32(0.5))
                context[1, i, j, 3 + c] = base[i, j, c] / unit * np.float32(0.4) - np.float32(1)
    return base, scale, density, context


@jit
def _fold(
    nodes: np.ndarray,
    reference: np.ndarray,
    base: np.ndarray,
    scale: np.ndarray,
    density: np.ndarray,
    context: np.ndarray,
    features: np.ndarray,
    pixel_base: np.ndarray,
) -> None:
    """Fill `features` and `pixel_base`. `base` has one more cell on every side."""
    rows, columns = scale.shape[:2]
    half, quarter = np.float32(0.5), np.float32(0.25)
    width = 4 * columns + 1
    # For one row of cells and one colour, at the nodes from half a pixel before each cell to its end:
    along = np.empty((3, width), np.float32)  # the base, interpolated along the cell rows above, here and below
    level, residual = np.empty((5, width), np.float32), np.empty((5, width), np.float32)
    weight = np.empty((5, width), np.float32)
    tent = np.empty((2, 2, width), np.float32)  # residual and weight, gathered onto the two rows of pixels
    for i in range(rows):
        cells = features[i]
        for j in range(columns):
            for channel in range(CHANNELS - CONTEXT):
                cells[j, CONTEXT + channel] = context[i, j, channel]
        for c in range(3):
            for a in range(3):
                for j in range(columns + 1):
                    before, here = base[i + a, j, c], base[i + a, j + 1, c]
                    along[a, 4 * j] = half * (before + here)
                    if j < columns:
                        along[a, 4 * j + 1] = here + quarter * (before - here)
                        along[a, 4 * j + 2] = here
                        along[a, 4 * j + 3] = here + quarter * (base[i + a, j + 2, c] - here)
            for a in range(5):
                other, share = along[0 if a < 2 else 2], np.float32(abs(a - 2)) * quarter
                sums = nodes[c, 4 * i + 1 + a, 1:]
                for x in range(width):
                    level[a, x] = along[1, x] + share * (other[x] - along[1, x])
                    weight[a, x] = sums[x, 1]
                    residual[a, x] = sums[x, 0] - sums[x, 1] * level[a, x]
            for a in range(2):
                for x in range(width):
                    tent[0, a, x] = residual[2 * a + 1, x] + half * (residual[2 * a, x] + residual[2 * a + 2, x])
                    tent[1, a, x] = weight[2 * a + 1, x] + half * (weight[2 * a, x] + weight[2 * a + 2, x])
            for j in range(columns):
                out = cells[j]
                per_unit, per_weight = np.float32(1) / scale[i, j, c], np.float32(4) / density[i, j, c]
                for a in range(4):
                    for b in range(4):
                        node, k = np.uint64(4 * j + 1 + b), np.uint64(16 * c + 4 * a + b)
                        out[k + np.uint64(NODE_RESIDUAL)] = residual[a + 1, node] * per_unit * per_weight
                        out[k + np.uint64(NODE_WEIGHT)] = weight[a + 1, node] * per_weight - quarter
                for a in range(2):
                    for b in range(2):
                        node, k = np.uint64(4 * j + 2 * b), np.uint64(4 * c + 2 * a + b)
                        x1, x2 = node + np.uint64(1), node + np.uint64(2)
                        total = tent[0, a, x1] + half * (tent[0, a, node] + tent[0, a, x2])
                        mass = tent[1, a, x1] + half * (tent[1, a, node] + tent[1, a, x2])
                        mean = total * per_weight / (mass * per_weight + quarter)
                        out[k + np.uint64(PIXEL_RESIDUAL)] = mean * per_unit
                        here = level[2 * a + 1, x1]
                        pixel_base[i, j, k] = here
                        y0, x0 = np.uint64(2 * i + 1 + a), np.uint64(2 * j + 1 + b)
                        total, mass = reference[c, y0, x0, 0], reference[c, y0, x0, 1]
                        out[k + np.uint64(REFERENCE_RESIDUAL)] = (total - mass * here) * per_unit * half
                        out[k + np.uint64(REFERENCE_WEIGHT)] = mass
