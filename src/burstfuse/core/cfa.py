"""Colour filter patterns, as (period, period, planes) uint8 arrays of 0 red, 1 green, 2 blue."""

import math

import numpy as np
from numpy.typing import ArrayLike

from burstfuse.core.arguments import as_numbers
from burstfuse.core.errors import BurstError

_XTRANS = "GGRGGB" "GGBGGR" "BRGRBG" "GGBGGR" "GGRGGB" "RBGBRG"  # fmt: skip
FULL_COLOUR = np.arange(3, dtype=np.uint8).reshape(1, 1, 3)
LONGEST_PERIOD = 8


def parse(cfa: str | ArrayLike) -> np.ndarray:
    """A pattern from letters in reading order ("RGGB"), "xtrans", or a square array of colour numbers.

    As in LibRaw, 3 is a second green.
    """
    if isinstance(cfa, str):
        letters = _XTRANS if cfa.lower().replace("-", "") == "xtrans" else cfa.upper()
        pattern = np.array(["RGB".find(letter) for letter in letters])
    else:
        numbers = as_numbers("cfa", cfa, 'a name such as "RGGB", or a square array of 0, 1 and 2')
        pattern = np.where(numbers == 3, 1, numbers)
    if math.isqrt(pattern.size) ** 2 == pattern.size > 0:
        pattern = pattern.reshape(math.isqrt(pattern.size), -1)
    square = pattern.ndim == 2 and pattern.shape[0] == pattern.shape[1] <= LONGEST_PERIOD
    if not square or set(pattern.ravel().tolist()) != {0, 1, 2}:
        raise BurstError(
            f"cfa: {' '.join(str(cfa).split())} is not a square pattern of red, green and blue. "
            "Give RGGB, BGGR, GRBG, GBRG, xtrans or mono."
        )
    return np.ascontiguousarray(pattern[..., None], np.uint8)


def name(colours: np.ndarray) -> str:
    if colours.shape[2] == 3:
        return "linear RGB"
    return "X-Trans" if len(colours) == 6 else "".join("RGB"[c] for c in colours.ravel())


def is_bayer(colours: np.ndarray) -> bool:
    return name(colours) in ("RGGB", "BGGR", "GRBG", "GBRG")


def shifted(colours: np.ndarray, top: int, left: int) -> np.ndarray:
    """The pattern of a crop that starts at (top, left)."""
    return np.roll(colours, (-top, -left), (0, 1))


def tiled(colours: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(H, W, planes): the colour of every sample."""
    return np.tile(colours, (-(-size[0] // colours.shape[0]), -(-size[1] // colours.shape[1]), 1))[: size[0], : size[1]]


RGGB = parse("RGGB")
XTRANS = parse("xtrans")


def like_neighbours(image: np.ndarray, places: np.ndarray, period: int) -> np.ndarray:
    """The median of the four samples one pattern away from each of the (N, 2) `places`."""
    around = places[:, None] + period * np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
    around = np.where((around >= 0) & (around < image.shape[:2]), around, 2 * places[:, None] - around)
    return np.median(image[around[..., 0], around[..., 1]], 1)
