"""The sensor's noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """Variance = shot * signal + read, for a linear signal with 0 = black and 1 = white."""

    shot: np.ndarray  # (3,) variance per unit of signal, for red, green and blue
    read: np.ndarray  # (3,) variance in darkness

    @classmethod
    def of(cls, shot: ArrayLike, read: ArrayLike) -> "NoiseModel":
        """From one figure for all colours, or one for each."""
        return cls(np.full(3, shot, np.float32), np.full(3, read, np.float32))

    def variance(self, signal: np.ndarray, colours: int | slice = slice(None)) -> np.ndarray:
        """(..., 3) signal, which may be negative -> (..., 3) variance; or the same for only some `colours`."""
        return self.shot[colours] * np.maximum(signal, 0) + self.read[colours]

    def amplified(self, gain: float) -> "NoiseModel":
        """The noise of the signal after it is multiplied by `gain`."""
        return NoiseModel.of(self.shot * gain, self.read * gain**2)

    def plus(self, variance: float) -> "NoiseModel":
        """With more read noise; or with less, down to half of it."""
        return NoiseModel.of(self.shot, np.maximum(self.read + variance, self.read / 2))

    def louder(self, factor: float) -> "NoiseModel":
        """The same signal with `factor` times the standard deviation."""
        return NoiseModel.of(self.shot * factor**2, self.read * factor**2)


def cut_mean(signal: np.ndarray, sigma: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """Mean of Gaussian noise about `signal` once everything below `floor` is raised to it."""
    z = (signal - floor) / sigma
    below = 0.5 - 0.5 * np.tanh(0.7978846 * (z + 0.044715 * z * z * z))  # the normal tail within 2e-4, as in GELU
    return signal + sigma * (np.exp(-z * z / 2) / (2 * np.pi) ** 0.5 - z * below)
