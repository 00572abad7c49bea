"""Lens corrections in the terms of the DNG specification (1.7.1, chapter 7)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.polynomial import polyval

Size = tuple[int, int]

LEAST_SLOPE, MOST_SLOPE = 0.1, 4  # sensor pixels for each output pixel: past these, a merge has too many or too few
MOST_TANGENTIAL = 0.1  # the inverse's iteration converges while six times the terms stay under 1
TANGENTIAL_ROUNDS = 8  # each shrinks the error by that factor; real lenses have terms under 0.01
MOST_GAIN = 64  # of shading, either way: six stops, where real corners lose two or three


def optical_frame(centre: tuple[float, float], size: Size) -> tuple[np.ndarray, float]:
    """The pixel (x, y) of a centre given from 0 to 1, and its distance from the farthest pixel."""
    last = np.array(size[::-1]) - 1
    origin = np.array(centre) * last
    return origin, float(np.hypot(*np.maximum(abs(origin), abs(last - origin))))


@dataclass(frozen=True, eq=False)
class Warp:
    """WarpRectilinear or WarpRectilinear2: where on the sensor each pixel of the corrected picture is found.

    `coefficients` has one row, or three that include the fringes. WarpRectilinear's row is the factors of r^0, r^2, r^4
    and r^6, and two tangential terms. WarpRectilinear2's is those of r^0 to r^14, two tangential terms, and the least
    and greatest radius at which the polynomial holds.
    """

    coefficients: np.ndarray  # (1 or 3, 6 or 19)
    centre: tuple[float, float] = (0.5, 0.5)
    reciprocal: bool = False  # the radius is divided by the polynomial

    @classmethod
    def radial(cls, k1: float, k2: float) -> "Warp":
        return cls(np.array([[1, k1, k2, 0, 0, 0]], float))

    @property
    def corrects_fringes(self) -> bool:
        return bool(np.ptp(self.coefficients, axis=0).any())

    def green_only(self) -> "Warp":
        return replace(self, coefficients=self._row(1)[None])

    def is_one_to_one(self) -> bool:
        radius, step = np.linspace(0, 1, 256, retstep=True)
        with np.errstate(all="ignore"):  # a reciprocal may have a pole
            slopes = np.diff([radius * self._ratio(radius, colour) for colour in range(3)]) / step
        decentring = max(abs(self._tangential_terms(colour)).max() for colour in range(3))
        return bool(((slopes > LEAST_SLOPE) & (slopes < MOST_SLOPE)).all() and decentring < MOST_TANGENTIAL)

    def to_sensor(self, xy: np.ndarray, size: Size, colour: int = 1) -> np.ndarray:
        """(..., 2) corrected positions -> sensor positions."""
        origin, reach = optical_frame(self.centre, size)
        at = (xy - origin) / reach
        radial = at * self._ratio(np.linalg.norm(at, axis=-1, keepdims=True), colour)
        return origin + reach * (radial + _tangential(at, self._tangential_terms(colour)))

    def from_sensor(self, xy: np.ndarray, size: Size, colour: int = 1) -> np.ndarray:
        """The inverse of `to_sensor`."""
        origin, reach = optical_frame(self.centre, size)
        target, terms = (xy - origin) / reach, self._tangential_terms(colour)
        corrected = np.linspace(0, 1, 4096)
        sensor = corrected * self._ratio(corrected, colour)
        # The polynomial means nothing past the corners, and may fold back there: go on in a straight line.
        corrected = np.append(corrected, corrected[-1] + 1e5 * (corrected[-1] - corrected[-2]))
        sensor = np.append(sensor, sensor[-1] + 1e5 * (sensor[-1] - sensor[-2]))
        at = target
        for _ in range(TANGENTIAL_ROUNDS if terms.any() else 1):
            radial = target - _tangential(at, terms)
            radius = np.linalg.norm(radial, axis=-1, keepdims=True) + 1e-12
            at = radial * np.interp(radius, sensor, corrected) / radius
        return origin + reach * at

    def _row(self, colour: int) -> np.ndarray:
        return self.coefficients[colour % len(self.coefficients)]

    def _ratio(self, radius: np.ndarray, colour: int) -> np.ndarray:
        """The radius on the sensor over the corrected `radius`."""
        row = self._row(colour)
        ratio = polyval(radius**2, row[:4]) if len(row) == 6 else polyval(radius.clip(row[17], row[18]), row[:15])
        return 1 / ratio if self.reciprocal else ratio

    def _tangential_terms(self, colour: int) -> np.ndarray:
        row = self._row(colour)
        return row[4:] if len(row) == 6 else row[15:17]


def _tangential(at: np.ndarray, terms: np.ndarray) -> np.ndarray:
    x, y = at[..., 0], at[..., 1]
    square = x * x + y * y
    dx = terms[0] * 2 * x * y + terms[1] * (square + 2 * x * x)
    dy = terms[1] * 2 * x * y + terms[0] * (square + 2 * y * y)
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
    warp_opcodes: tuple[bytes, ...] = ()  # `warp` as the file gave it, and any stand-in for older readers
    profile: str = ""  # the name of the Lensfun profile that gave `warp` or `shading`
