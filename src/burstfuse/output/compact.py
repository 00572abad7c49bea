"""Fewer levels for a DNG's samples, spaced as the noise is, with the LinearizationTable that restores them."""

from typing import NamedTuple

import numpy as np

from burstfuse.core.noise import NoiseModel

WHITE = 65535
STEP = 1 / 2  # between levels, in sigmas of the noise. Rounding then errs by a seventh of a sigma.
MOST_STEP = 1 / 128  # times the square root of the light: under one level of an 8-bit picture, however noisy the frames


class Companding(NamedTuple):
    table: np.ndarray  # uint16: the count that each code stands for
    codes: np.ndarray  # (WHITE + 1,) uint16: the nearest code to each count

    @classmethod
    def of(cls, noise: NoiseModel, headroom: float) -> "Companding":
        """For counts whose WHITE is a value of `headroom`."""
        counts = np.arange(WHITE + 1)
        light = counts * headroom / WHITE
        steps = np.minimum(
            STEP * np.sqrt(noise.variance(light[:, None]).min(1)), MOST_STEP * np.sqrt(light + MOST_STEP)
        )
        position = np.cumsum(1 / np.maximum(steps * WHITE / headroom, 1))
        evenly = np.linspace(position[0], position[-1], int(position[-1] - position[0]) + 1)
        table = np.unique(np.rint(np.interp(evenly, position, counts)))
        return cls(table.astype(np.uint16), np.searchsorted((table[1:] + table[:-1]) / 2, counts).astype("<u2"))
