"""A frame together with what has been measured about it."""

from dataclasses import dataclass, replace

import numpy as np

from burstfuse.core import cfa
from burstfuse.core.cfa import like_neighbours
from burstfuse.core.frame import Frame
from burstfuse.core.jit import jit
from burstfuse.core.noise import NoiseModel
from burstfuse.core.window import Window


@dataclass(frozen=True, eq=False)
class Exposure:
    """A frame with its calibration. What it returns is at the reference's brightness."""

    frame: Frame
    sensor_noise: NoiseModel
    defects: np.ndarray  # (N, 2) row, column
    light: float = 1.0  # how many times as bright as the reference it was recorded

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
        return replace(self, frame=replace(self.frame, header=header, levels=levels), defects=defects)

    def values(self, ceiling: float = np.inf, balance: np.ndarray | None = None) -> np.ndarray:
        """(H, W, P) float32, cut off at `ceiling`, then times each colour's `balance`; defects are filled in."""
        levels, colours = self.frame.levels, self.frame.colours
        gains = (np.ones(3) if balance is None else balance)[colours].astype(np.float32)
        row_gains = np.ascontiguousarray(cfa.tiled(gains, (len(gains), levels.counts.shape[1])))
        values = _scaled(levels.counts, np.float32(levels.black), np.float32(self.gain), np.float32(ceiling), row_gains)
        values[tuple(self.defects.T)] = like_neighbours(values, self.defects, len(colours))
        return values


@jit
def _scaled(
    counts: np.ndarray, black: np.float32, gain: np.float32, ceiling: np.float32, gains: np.ndarray
) -> np.ndarray:
    values = np.empty(counts.shape, np.float32)
    for row in range(len(counts)):
        source, target, factor = counts[row].reshape(-1), values[row].reshape(-1), gains[row % len(gains)].reshape(-1)
        for k in range(len(source)):
            value = (np.float32(source[k]) - black) * gain
            target[k] = (value if value < ceiling else ceiling) * factor[k]
    return values
