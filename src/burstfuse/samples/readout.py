"""From the sensor's counts to samples' values: value = (count - black - offsets) * gain * gains.

Counts stay as they were recorded. The terms are small arrays that are applied a line at a time, here and nowhere else.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from burstfuse.core import cfa
from burstfuse.core.jit import jit
from burstfuse.core.window import Window

KNOTS = 9  # evenly spread along a row, from end to end; a row's gain runs straight between them


class Correction(NamedTuple):
    """Offsets, in counts, and gains that differ from place to place on the sensor. All are float32."""

    row_offsets: np.ndarray  # (H, 3) for each colour
    column_offsets: np.ndarray  # (W,)
    photosite_offsets: np.ndarray  # (P, H, W), one array for all frames; or empty
    row_gains: np.ndarray  # (H, KNOTS, 3)
    column_gains: np.ndarray  # (3, W)
    top: int = 0  # where the counts begin, if they were cut out of the sensor that the arrays cover
    left: int = 0

    @classmethod
    def neutral(cls, size: tuple[int, int]) -> "Correction":
        height, width = size
        offsets = (np.zeros(shape, np.float32) for shape in ((height, 3), width, (0, 0, 0)))
        gains = (np.ones(shape, np.float32) for shape in ((height, KNOTS, 3), (3, width)))
        return cls._make((*offsets, *gains, 0, 0))

    def offset(self, rows: ArrayLike = 0, columns: ArrayLike = 0) -> "Correction":
        return self._replace(
            row_offsets=np.add(self.row_offsets, rows, dtype=np.float32, order="C"),
            column_offsets=np.add(self.column_offsets, columns, dtype=np.float32),
        )

    def scaled(self, rows: ArrayLike = 1, columns: ArrayLike = 1) -> "Correction":
        return self._replace(
            row_gains=np.multiply(self.row_gains, rows, dtype=np.float32, order="C"),
            column_gains=np.multiply(self.column_gains, columns, dtype=np.float32, order="C"),
        )

    def cropped(self, window: Window) -> "Correction":
        return self._replace(top=self.top + int(window.top), left=self.left + int(window.left))


NO_CORRECTION = Correction.neutral((0, 0))


class Readout(NamedTuple):
    """A frame's counts, and all that it takes to give them values."""

    counts: np.ndarray  # (H, W, P) uint16
    colours: np.ndarray  # (period, period, P) uint8
    black: np.float32
    gain: np.float32
    clip: int  # a count from here up tells only that the sensor was full, so it is not corrected
    correction: Correction

    def values(self, window: Window, ceiling: float = np.inf, balance: np.ndarray | None = None) -> np.ndarray:
        """(height, width, P) float32, cut off at `ceiling`, then times each colour's `balance`."""
        colours = self.colour_lines(window)
        factors = np.ones(3, np.float32) if balance is None else balance.astype(np.float32)
        return _values(self, Window(*map(int, window)), colours, np.float32(ceiling), factors[colours])

    def colour_lines(self, window: Window) -> np.ndarray:
        """(period, P, width): the colours of the first rows of `window`, which the others repeat."""
        lines = cfa.tiled(cfa.shifted(self.colours, window.top, window.left), (len(self.colours), window.width))
        return np.ascontiguousarray(lines.transpose(0, 2, 1))


@jit
def _values(
    readout: Readout, window: Window, colours: np.ndarray, ceiling: np.float32, factors: np.ndarray
) -> np.ndarray:
    period, planes, width = colours.shape
    values = np.empty((window.height, width, planes), np.float32)
    counts, line = np.empty(width, np.uint16), np.empty(width, np.float32)
    for row in range(window.height):
        for plane in range(planes):
            read_line(readout, (window.top + row, window.left, plane), colours[row % period, plane], counts, line)
            factor, target = factors[row % period, plane], values[row].reshape(-1)[plane:]
            if planes == 1:  # apart, so that it is vectorised
                for k in range(width):
                    target[k] = (line[k] if line[k] < ceiling else ceiling) * factor[k]
            else:
                for k in range(width):
                    target[k * planes] = (line[k] if line[k] < ceiling else ceiling) * factor[k]
    return values


@jit
def read_line(
    readout: Readout, start: tuple[int, int, int], colours: np.ndarray, counts: np.ndarray, values: np.ndarray
) -> None:
    """Fill `counts` and `values` with the samples of these `colours`, from the row, column and plane `start` on."""
    (row, column, plane), planes, length = start, readout.counts.shape[2], len(colours)
    source, black, gain = readout.counts[row].reshape(-1)[column * planes + plane :], readout.black, readout.gain
    if planes == 1:  # apart, so that it is vectorised
        for k in range(length):
            counts[k] = source[k]
    else:
        for k in range(length):
            counts[k] = source[k * planes]
    if len(readout.correction.row_gains):
        _read_corrected(readout, start, colours, counts, values)
    else:
        for k in range(length):
            values[k] = (np.float32(counts[k]) - black) * gain


@jit
def _read_corrected(
    readout: Readout, start: tuple[int, int, int], colours: np.ndarray, counts: np.ndarray, values: np.ndarray
) -> None:
    black, gain, clip = readout.black, readout.gain, np.float32(readout.clip)
    for k in range(len(colours)):
        values[k] = np.float32(counts[k]) - black
    _correct(readout.correction, start, colours, values)
    for k in range(len(colours)):
        count, corrected = np.float32(counts[k]), values[k]
        values[k] = (corrected if count < clip else count - black) * gain


@jit
def _correct(correction: Correction, start: tuple[int, int, int], colours: np.ndarray, values: np.ndarray) -> None:
    row, first, length = start[0] + correction.top, start[1] + correction.left, len(colours)
    by_row, by_column = _three(correction.row_offsets[row]), correction.column_offsets[first:]
    for k in range(length):
        values[k] -= _of_colour(by_row, colours[k]) + by_column[k]
    if correction.photosite_offsets.size:
        pattern = correction.photosite_offsets[start[2], row, first:]
        for k in range(length):
            values[k] -= pattern[k]
    gains = correction.column_gains
    red, green, blue = gains[0, first:], gains[1, first:], gains[2, first:]
    for k in range(length):
        values[k] *= _of_colour((red[k], green[k], blue[k]), colours[k])
    pitch = -(-gains.shape[1] // (KNOTS - 1))
    for knot in range(first // pitch, (first + length - 1) // pitch + 1):
        begin = max(knot * pitch - first, 0)
        part, own = values[begin : min((knot + 1) * pitch - first, length)], colours[begin:]
        before, after = _three(correction.row_gains[row, knot]), _three(correction.row_gains[row, knot + 1])
        past, step = np.int32(first + begin - knot * pitch), np.float32(1 / pitch)
        for k in range(len(part)):
            low = _of_colour(before, own[k])
            part[k] *= low + np.float32(past + np.int32(k)) * step * (_of_colour(after, own[k]) - low)


@jit
def _three(terms: np.ndarray) -> tuple[np.float32, np.float32, np.float32]:
    return terms[0], terms[1], terms[2]


@jit
def _of_colour(terms: tuple[np.float32, np.float32, np.float32], colour: np.uint8) -> np.float32:
    """Choosing is vectorised, and indexing is not."""
    red, green, blue = terms
    other = red if colour == np.uint8(0) else blue
    return green if colour == np.uint8(1) else other
