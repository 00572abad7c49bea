"""A frame reduced to the mean colours of rectangular cells, and where those lie in the reference."""

import numpy as np

from burstfuse.core.jit import jit
from burstfuse.core.resample import resampled, sample_at
from burstfuse.core.window import Window
from burstfuse.guides.exposure import Exposure
from burstfuse.samples.cloud import MESH_PITCH
from burstfuse.samples.motion import Motion
from burstfuse.samples.readout import Readout, read_line


def cell_means(exposure: Exposure, cell: tuple[int, int], corner: tuple[int, int] = (0, 0)) -> np.ndarray:
    """(rows, columns, 3) float32, of the whole cells of this height and width from `corner` on.

    A colour is NaN where the cell has none of it, or some that is clipped. A defect counts as its neighbour.
    """
    size = exposure.frame.header.size
    window = Window(*corner, *((n - start) // side * side for n, start, side in zip(size, corner, cell, strict=True)))
    readout = exposure.readout
    defects = exposure.defects[np.argsort(exposure.defects[:, 0], kind="stable")].astype(np.int64) - corner
    return _cell_means(readout, window, readout.colour_lines(window), defects, cell)


def cell_side(exposure: Exposure, least: int) -> int:
    """The fewest whole patterns that make `least` pixels."""
    period = len(exposure.frame.colours)
    return period * -(-least // period)


def on_cells(places: np.ndarray, size: tuple[int, int], side: int) -> np.ndarray:
    """(x, y) `places` for the mesh's nodes -> the same for each square cell, and counted in cells."""
    centre, shape = (side - 1) / 2, (size[0] // side, size[1] // side)
    return resampled((places - centre) / side, shape, side / MESH_PITCH, centre / MESH_PITCH)


def samples_in(exposure: Exposure, pixels: float) -> np.ndarray:
    """(3,) how many independent samples of each colour so many pixels hold."""
    frame = exposure.frame
    shares = np.bincount(frame.colours.ravel()) / len(frame.colours) ** 2 / (3 if frame.monochrome else 1)
    return (pixels * shares).astype(np.float32)


def displacement_at(motion: Motion, size: tuple[int, int], xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """(len(ys), len(xs), 2) from these places on a frame's sensor to where the reference has them."""
    places = np.stack(np.meshgrid(*(np.float32(1 / MESH_PITCH) * along.astype(np.float32) for along in (xs, ys))), -1)
    return sample_at(motion.displacement(size), places)


@jit
def _cell_means(
    readout: Readout, window: Window, colours: np.ndarray, defects: np.ndarray, cell: tuple[int, int]
) -> np.ndarray:
    (period, planes, length), (height, width) = colours.shape, cell
    starts = np.searchsorted(defects[:, 0], np.arange(window.height + 1))
    means = np.empty((window.height // height, length // width, 3), np.float32)
    numbers = np.empty((period, means.shape[1], 3), np.float32)  # for each row of the pattern that a cell may start on
    counts, line = np.empty(length, np.uint16), np.empty(length, np.float32)
    sums, clip = np.empty((period, planes, length), np.float32), np.float32(readout.clip)
    for i in range(len(means)):
        first, phases = i * height, min(height, period)
        if i < period:
            sums[:] = 1
            for phase in range(phases):
                sums[phase] *= -(-(height - phase) // period)
            _add_up(sums[:phases], colours, first, numbers[i])
        sums[:phases] = 0
        for row in range(first, first + height):
            for plane in range(planes):
                read_line(readout, (window.top + row, window.left, plane), colours[row % period, plane], counts, line)
                for k in defects[starts[row] : starts[row + 1], 1]:
                    if period <= k < length:
                        counts[k], line[k] = counts[k - period], line[k - period]
                total = sums[(row - first) % period, plane]
                for k in range(length):
                    value = line[k]
                    total[k] += value if np.float32(counts[k]) < clip else np.float32(np.nan)
        _add_up(sums[:phases], colours, first, means[i])
        means[i] /= numbers[i % period]
    return means


@jit
def _add_up(sums: np.ndarray, colours: np.ndarray, first: int, cells: np.ndarray) -> None:
    """Fill (columns, 3) `cells` from (phases, P, W) `sums`, whose first phase is that of row `first`."""
    length, width = sums.shape[2], sums.shape[2] // len(cells)
    down = np.empty(length, np.float32)
    for colour in range(3):
        down[:] = 0
        for phase in range(len(sums)):
            for plane in range(sums.shape[1]):
                line, own = sums[phase, plane], colours[(first + phase) % len(colours), plane]
                for k in range(length):
                    value = line[k]
                    down[k] += value if own[k] == np.uint8(colour) else np.float32(0)
        for j in range(len(cells)):
            total = np.float32(0)
            for k in range(width):
                total += down[np.uint64(j * width + k)]
            cells[j, colour] = total
