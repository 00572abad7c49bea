"""A frame together with what has been measured about it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from burstfuse.core.cfa import like_neighbours
from burstfuse.core.frame import Frame
from burstfuse.core.noise import NoiseModel
from burstfuse.core.window import Window
from burstfuse.samples.readout import NO_CORRECTION, Correction, Readout


@dataclass(frozen=True, eq=False)
class Exposure:
    """A frame with its calibration. What it returns is at the reference's brightness."""

    frame: Frame
    sensor_noise: NoiseModel
    defects: np.ndarray  # (N, 2) row, column
    light: float = 1.0  # how many times as bright as the reference it was recorded
    correction: Correction = NO_CORRECTION
    pattern_variance: float = 0.0  # of the photosites' fixed offsets, as recorded
    lasting_variance: float = 0.0  # to add to the read noise once the burst is merged, for what does not average away

    @property
    def noise(self) -> NoiseModel:
        return self.sensor_noise.amplified(1 / self.light)

    @property
    def gain(self) -> float:
        return 1 / (self.frame.levels.span * self.light)

    @property
    def ceiling(self) -> float:
        return self.frame.levels.ceiling / self.light

    def relit(self, light: float) -> "Exposure":
        return replace(self, light=light)

    def cropped(self, window: Window) -> "Exposure":
        """`window` starts where the colour pattern does."""
        counts = np.ascontiguousarray(self.frame.levels.counts[window.divided(1)])
        header, levels = replace(self.frame.header, size=counts.shape[:2]), replace(self.frame.levels, counts=counts)
        defects = self.defects - (window.top, window.left)
        defects = defects[((defects >= 0) & (defects < header.size)).all(1)]
        frame = replace(self.frame, header=header, levels=levels)
        return replace(self, frame=frame, defects=defects, correction=self.correction.cropped(window))

    def offset(self, rows: ArrayLike = 0, columns: ArrayLike = 0) -> "Exposure":
        """With more taken off the `Correction`'s rows and columns, with 0 = black and 1 = white as recorded."""
        span = self.frame.levels.span
        return replace(self, correction=self.terms.offset(np.multiply(rows, span), np.multiply(columns, span)))

    def scaled(self, rows: ArrayLike = 1, columns: ArrayLike = 1) -> "Exposure":
        """With further gains on the `Correction`'s rows and columns."""
        return replace(self, correction=self.terms.scaled(rows, columns))

    def without(self, pattern: np.ndarray) -> "Exposure":
        """With (P, H, W) float32 counts taken off. They are not copied."""
        return replace(self, correction=self.terms._replace(photosite_offsets=pattern))

    @property
    def terms(self) -> Correction:
        """The `correction`, spelled out even if there is none."""
        return self.correction if len(self.correction.row_gains) else Correction.neutral(self.frame.header.size)

    @property
    def readout(self) -> Readout:
        levels = self.frame.levels
        scale = np.float32(levels.black), np.float32(self.gain), int(levels.clip)
        return Readout(levels.counts, self.frame.colours, *scale, self.correction)

    def values(self, ceiling: float = np.inf, balance: np.ndarray | None = None) -> np.ndarray:
        """(H, W, P) float32, cut off at `ceiling`, then times each colour's `balance`; defects are filled in."""
        values = self.readout.values(Window(0, 0, *self.frame.header.size), ceiling, balance)
        values[tuple(self.defects.T)] = like_neighbours(values, self.defects, len(self.frame.colours))
        return values
