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

from burstfuse.core.noise import NoiseModel
from burstfuse.core.window import Window
from burstfuse.samples.gather import BLOCK, MESH_PITCH, Choice, Placing, cells_touching, gather
from burstfuse.samples.readout import NO_CORRECTION, Correction, Readout

NO_LIMIT = 65536  # above every 16-bit count
INTERPOLATED_CLIP = 0.97  # a margin: a clipped sample comes out of interpolation a few per cent low
NO_DEFECTS = np.zeros((0, 0), np.bool_)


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
    black: float  # value = (count - black) * gain, but for the `correction`
    gain: float
    mesh: np.ndarray  # (3, rows, columns, 2) float32: per colour, where the `mesh_nodes` land
    weights: np.ndarray  # (ceil(H / BLOCK), ceil(W / BLOCK), 3) float32; or 1 for all three colours
    defects: np.ndarray  # (H, W) bool, samples to leave out, or NO_DEFECTS
    limit: int = NO_LIMIT  # counts from here up are clipped, and left out too
    subjects: tuple["FrameSamples", ...] = ()  # parts that moved in their own way; they add to the samples above
    part: Window | None = None  # for one of those: the part of `counts` that `mesh` and `weights` cover
    correction: Correction = NO_CORRECTION
    clip: int = NO_LIMIT  # see `Readout`

    @cached_property
    def readout(self) -> Readout:
        levels = np.float32(self.black), np.float32(self.gain), int(self.clip)
        return Readout(self.counts, self.colours, *levels, self.correction)

    @property
    def ceiling(self) -> float:
        """`limit` as a value, for pictures that were interpolated from the samples."""
        return np.inf if self.limit == NO_LIMIT else INTERPOLATED_CLIP * (self.limit - self.black) * self.gain

    def points(self, window: Window) -> Points:
        window = Window(*map(int, window))
        highest, lowest = self._row_extents
        first, last = np.searchsorted(lowest, window.top - 1), np.searchsorted(highest, window.top + window.height)
        spans = cells_touching(self.mesh, max(int(first) - 1, 0), int(last) + 1, window)
        placing = Placing(self.mesh, spans, Window(*map(int, self.part or (0, 0, *self.counts.shape[:2]))))
        points = Points(*gather(self.readout, placing, Choice(self.weights, self.defects, int(self.limit)), window))
        more = [found for subject in self.subjects if len((found := subject.points(window)).x)]
        return Points.joined([points, *more]) if more else points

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

    def points(self, window: Window) -> Points:
        """Those of all the sources."""
        return Points.joined(source.points(window) for source in self.sources)


def mesh_nodes(size: tuple[int, int]) -> np.ndarray:
    """(rows, columns, 2) float32 sensor positions (x, y) of the mesh that covers a frame of `size`."""
    ys, xs = (np.arange((n - 1) // MESH_PITCH + 2, dtype=np.float32) * MESH_PITCH for n in size)
    return np.stack(np.meshgrid(xs, ys), -1)


def block_shape(size: tuple[int, int]) -> tuple[int, int]:
    return -(-size[0] // BLOCK), -(-size[1] // BLOCK)
