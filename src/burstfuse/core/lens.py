"""Lens corrections in the terms of the DNG specification (1.7.1, chapter 7)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.polynomial import polyval

Size = tuple[int, int]


def optical_frame(centre: tuple[float, float], size: Size) -> tuple[np.ndarray, float]:
    """The pixel (x, y) of a centre given from 0 to 1, and its distance from the farthest pixel."""
    last = np.array(size[::-1]) - 1
    origin = np.array(centre) * last
    return origin, float(np.hypot(*np.maximum(abs(origin), abs(last - origin))))


@dataclass(frozen=True, eq=False)
class Warp:
    """WarpRectilinear: where on the sensor each pixel of the corrected picture is found."""

    coefficients: np.ndarray  # (1 or 3, 6): k0 to k3 radial, then two tangential; three rows include fringes
    centre: tuple[float, float] = (0.5, 0.5)

    @classmethod
    def radial(cls, k1: float, k2: float) -> "Warp":
        return cls(np.array([[1, k1, k2, 0, 0, 0]], float))

    @property
    def corrects_fringes(self) -> bool:
        return bool(np.ptp(self.coefficients, axis=0).any())

    def green_only(self) -> "Warp":
        return replace(self, coefficients=self._row(1)[None])

    def is_one_to_one(self) -> bool:
        radius = np.linspace(0, 1, 256)
        slopes = [np.diff(radius * polyval(radius**2, row[:4])) * 255 for row in self.coefficients]
        return bool(
            np.all((np.array(slopes) > 0.1) & (np.array(slopes) < 4)) and abs(self.coefficients[:, 4:]).max() < 0.1
        )

    def to_sensor(self, xy: np.ndarray, size: Size, colour: int = 1) -> np.ndarray:
        """(..., 2) corrected positions -> sensor positions."""
        origin, reach = optical_frame(self.centre, size)
        at, row = (xy - origin) / reach, self._row(colour)
        return origin + reach * (at * polyval((at * at).sum(-1, keepdims=True), row[:4]) + _tangential(at, row))

    def from_sensor(self, xy: np.ndarray, size: Size, colour: int = 1) -> np.ndarray:
        """The inverse of `to_sensor`."""
        origin, reach = optical_frame(self.centre, size)
        target, row = (xy - origin) / reach, self._row(colour)
        corrected = np.linspace(0, 1.02, 4096)
        sensor = corrected * polyval(corrected**2, row[:4])
        # The polynomial means nothing past the corners, and may fold back there: go on in a straight line.
        corrected = np.append(corrected, corrected[-1] + 1e5 * (corrected[-1] - corrected[-2]))
        sensor = np.append(sensor, sensor[-1] + 1e5 * (sensor[-1] - sensor[-2]))
        at = target
        for _ in range(8 if row[4:].any() else 1):
            radial = target - _tangential(at, row)
            radius = np.linalg.norm(radial, axis=-1, keepdims=True) + 1e-12
            at = radial * np.interp(radius, sensor, corrected) / radius
        return origin + reach * at

    def _row(self, colour: int) -> np.ndarray:
        return self.coefficients[colour % len(self.coefficients)]


def _tangential(at: np.ndarray, row: np.ndarray) -> np.ndarray:
    x, y = at[..., 0], at[..., 1]
    square = x * x + y * y
    dx = row[4] * 2 * x * y + row[5] * (square + 2 * x * x)
    dy = row[5] * 2 * x * y + row[4] * (square + 2 * y * y)
    return np.stack([dx, dy], -1)


@dataclass(frozen=True)
class Shading:
    """A smooth gain: (..., 2) positions (x, y) -> (..., 3) gains."""

    gain: Callable[[np.ndarray], np.ndarray]
    after_warp: bool = False  # its positions are the corrected picture's, not the sensor's


@dataclass(frozen=True)
class Lens:
    warp: Warp | None = None
    shading: tuple[Shading, ...] = ()
    other_warps: tuple[bytes, ...] = ()  # whole opcodes that cannot be applied here, and go on to the output DNG
