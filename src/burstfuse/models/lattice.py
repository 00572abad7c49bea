"""From samples to the fast network's input. Training and merging both come through here.

Each sample is splatted bilinearly onto a lattice of half-pixel pitch. A convolution over that lattice
then equals a continuous, piecewise bilinear kernel evaluated at every sample's true offset. The lattice is
folded into cells of 2 x 2 pixels and expressed in ratios only, so that scaling signal and noise together
scales the output exactly.
"""

from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.core.jit import jit
from burstfuse.core.window import Window
from burstfuse.models.local import cell_sums, local_statistics
from burstfuse.models.splat import empty_lattice, splat
from burstfuse.samples.cloud import Cloud

# A cell's channels. The first RESIDUALS are linear in the samples' values: the basis filters act on those.
NODE_RESIDUAL, PIXEL_RESIDUAL, REFERENCE_RESIDUAL, RESIDUALS = 0, 48, 60, 72
NODE_WEIGHT, REFERENCE_WEIGHT, CONTEXT, CHANNELS = 72, 120, 132, 148
BAND = 64  # rows of pixels that are splatted at a time, so that their lattice stays in the cache


class Lattice(NamedTuple):
    features: np.ndarray  # (H/2, W/2, CHANNELS)
    base: np.ndarray  # (H/2, W/2, 12): the local mean colour at each of a cell's pixels, colour first
    scale: np.ndarray  # (H/2, W/2, 12): likewise, the unit in which residuals go in and come out
    activity: np.ndarray  # (H/2, W/2, 1): 0 where the samples are flat and clean, up to 1 in texture or noise


def build(cloud: Cloud, window: Window) -> Lattice:
    """`window` has even sides."""
    starts = range(0, window.height, BAND)
    bands = [_splatted(cloud, window._replace(top=window.top + row, height=BAND).overlap(window)) for row in starts]
    base, scale, density, context = local_statistics(np.concatenate([sums for _, _, sums in bands], 1), cloud)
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
    """The lattice of all the samples, that of the reference's alone, and the first one's `cell_sums`."""
    nodes, reference = empty_lattice(band, 2), empty_lattice(band, 1)
    for index, source in enumerate(cloud.sources):
        points = source.points(band)
        splat(nodes, points, 2)
        if index == 0:  # kept apart too, so that the network can tell a ghost or a blur from the scene
            splat(reference, points, 1)
    return nodes, reference, cell_sums(nodes)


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
                        out[k + np.uint64(NODE_WEIGHT)] = weight[a + 1, node] * per_weight - quarter  # less its mean
                for a in range(2):
                    for b in range(2):
                        node, k = np.uint64(4 * j + 2 * b), np.uint64(4 * c + 2 * a + b)
                        x1, x2 = node + np.uint64(1), node + np.uint64(2)
                        total = tent[0, a, x1] + half * (tent[0, a, node] + tent[0, a, x2])
                        mass = tent[1, a, x1] + half * (tent[1, a, node] + tent[1, a, x2])
                        mean = total * per_weight / (mass * per_weight + quarter)  # shrunk where samples are few
                        out[k + np.uint64(PIXEL_RESIDUAL)] = mean * per_unit
                        here = level[2 * a + 1, x1]
                        pixel_base[i, j, k] = here
                        y0, x0 = np.uint64(2 * i + 1 + a), np.uint64(2 * j + 1 + b)
                        total, mass = reference[c, y0, x0, 0], reference[c, y0, x0, 1]
                        out[k + np.uint64(REFERENCE_RESIDUAL)] = (total - mass * here) * per_unit * half
                        out[k + np.uint64(REFERENCE_WEIGHT)] = mass
