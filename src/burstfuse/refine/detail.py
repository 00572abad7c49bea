"""The finest detail of the unaligned frames' mean. The sensor's pattern stays in it, while noise and shake fade."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.core.window import Window
from burstfuse.guides.exposure import Exposure

AROUND = 5  # a photosite is compared with the mean of so many by so many of its colour
BAND = 96  # rows at a time, rounded to whole patterns
SAMPLE = (
    300_000  # photosites that are looked at first: they give a variance to 1%, and hold 30 of a rare kind in 10,000
)


class Detail(NamedTuple):
    """(H, W) arrays, with 0 = black and 1 = white as recorded."""

    even: np.ndarray  # from every other frame
    odd: np.ndarray  # from the rest, whose noise is their own
    noise: np.ndarray  # the variance that the noise model gives `mean`
    window: Window  # of the sensor

    @property
    def mean(self) -> np.ndarray:
        return (self.even + self.odd) / 2


def has_photosites(exposure: Exposure) -> bool:
    """Demosaicking smears them into their neighbours."""
    return exposure.frame.colours.shape[2] == 1 or exposure.frame.monochrome


def bands(exposure: Exposure) -> list[Window]:
    (height, width), rows = exposure.frame.header.size, BAND - BAND % len(exposure.frame.colours)
    tops = [*range(0, height - rows + 1, rows), height]  # the last takes the rows that are left over
    return [Window(top, 0, bottom - top, width) for top, bottom in pairwise(tops)]


def sample(exposure: Exposure) -> list[Window]:
    """Squares all over the frame."""
    (height, width), side = exposure.frame.header.size, BAND - BAND % len(exposure.frame.colours)
    squares = [
        Window(row * side, column * side, side, side) for row, column in np.ndindex(height // side, width // side)
    ]
    chosen = np.random.default_rng(0).permutation(len(squares))[: SAMPLE // BAND**2]
    return [squares[index] for index in chosen]


def detail_in(exposures: Sequence[Exposure], window: Window) -> Detail:
    """Of two frames or more. `window` starts where the colour pattern does."""
    frame = exposures[0].frame
    period = len(frame.colours)
    around = window.grown(AROUND // 2 * period).overlap(Window(0, 0, *frame.header.size))
    details, inner = [], window.within(around)
    for half in (exposures[::2], exposures[1::2]):
        mean = np.zeros(around[2:], np.float32)
        for exposure in half:
            mean += exposure.cropped(around).values()[..., 0] * np.float32(exposure.light / len(half))
        level = _level(mean, period)
        details.append((mean - level)[inner])
    share = np.float32((1 / len(exposures[::2]) + 1 / len(exposures[1::2])) / 4)
    return Detail(details[0], details[1], exposures[0].sensor_noise.variance(level[inner], 1) * share, window)


def _level(mosaic: np.ndarray, period: int) -> np.ndarray:
    """The mean around each photosite, of those in its place in the pattern. At the border the pattern repeats."""
    reach = AROUND // 2 * period
    rows, columns = (np.r_[np.arange(reach) % period, :n, n - period + np.arange(reach) % period] for n in mosaic.shape)
    taps = (np.arange(2 * reach + 1) % period == 0) / AROUND
    return cv2.sepFilter2D(mosaic.take(rows, 0).take(columns, 1), -1, taps, taps)[reach:-reach, reach:-reach]


def beside(detail: np.ndarray) -> np.ndarray:
    """The mean of the four photosites that touch each one. A lens lights them too, and the sensor's faults do not."""
    return cv2.filter2D(detail, -1, np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / 4)
