"""The simulated camera that every protocol shares: colour, optics and sensor."""

from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import cv2
import numpy as np

from burstfuse.core.colour import srgb_to_balanced
from burstfuse.core.jit import jit
from burstfuse.core.noise import NoiseModel
from burstfuse.samples.cloud import NO_DEFECTS, Cloud, FrameSamples, block_shape, mesh_nodes

# XYZ-to-camera matrices of four real cameras, from Brooks et al., "Unprocessing Images" (2019).
CAMERAS = np.array(
    [
        [[1.0234, -0.2969, -0.2266], [-0.5625, 1.6328, -0.0469], [-0.0703, 0.2188, 0.6406]],
        [[0.4913, -0.0541, -0.0202], [-0.6130, 1.3513, 0.2906], [-0.1564, 0.2151, 0.7183]],
        [[0.8380, -0.2630, -0.0639], [-0.2887, 1.0725, 0.2496], [-0.0627, 0.1427, 0.5438]],
        [[0.6596, -0.2079, -0.0562], [-0.4782, 1.3016, 0.1933], [-0.0970, 0.1581, 0.5181]],
    ]
)
_LEVELS = np.arange(256) / 255
UNDO_GAMMA = (_LEVELS**2.2).astype(np.float32)
UNDO_TONE_AND_GAMMA = (np.maximum(0.5 - np.sin(np.arcsin(1 - 2 * _LEVELS) / 3), 0) ** 2.2).astype(np.float32)
TAPS, PHASES = 8, 256
Choice = TypeVar("Choice")


@dataclass(frozen=True, eq=False)
class Example:
    """One simulated burst and the picture that it should give."""

    cloud: Cloud
    truth: np.ndarray  # (H, W, 3) float32 linear camera RGB
    camera_to_display: np.ndarray  # (3, 3): to the linear RGB in which errors are measured


def pick(chances: dict[Choice, float], rng: np.random.Generator) -> Choice:
    return list(chances)[rng.choice(len(chances), p=list(chances.values()))]


def random_colour_matrix(rng: np.random.Generator) -> np.ndarray:
    """Linear sRGB to white-balanced camera RGB, for a blend of real cameras."""
    return srgb_to_balanced(np.tensordot(rng.uniform(1e-8, 1, len(CAMERAS)), CAMERAS, 1))


def through_aperture(world: np.ndarray, width: float) -> np.ndarray:
    """(H, W, 3) `world` as seen by photosites that are `width` of its pixels wide."""
    if width <= 1:
        return world
    angle = np.fft.rfftfreq(32) * np.pi
    response = np.sinc(width * angle / np.pi) / np.sinc(angle / np.pi)  # the world's pixels are boxes already
    taps = np.roll(np.fft.irfft(response), 7)[:15]
    taps /= taps.sum()
    return cv2.sepFilter2D(world, -1, taps, taps)


@cache
def interpolator(lobes: int) -> np.ndarray:
    """(PHASES + 1, TAPS) Lanczos weights for 2 to 4 lobes, and linear ones for 1."""
    offset = np.arange(TAPS) - (TAPS // 2 - 1) - np.linspace(0, 1, PHASES + 1)[:, None]
    taps = (1 - abs(offset) if lobes == 1 else np.sinc(offset) * np.sinc(offset / lobes)) * (abs(offset) < lobes)
    return (taps / taps.sum(1, keepdims=True)).astype(np.float32)


def planar(world: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(world.transpose(2, 0, 1), np.float32)


@jit
def look(planes: np.ndarray, sensor_to_world: np.ndarray, colours: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """The light at each photosite.

    `planes` is the (3, H, W) world, `sensor_to_world` a (3, 2, 3) affine map of (x, y) for each colour,
    and `colours` the (h, w, P) colour of every photosite.
    """
    light = np.empty(colours.shape, np.float32)
    before = TAPS // 2 - 1
    for row in range(colours.shape[0]):
        for column in range(colours.shape[1]):
            for plane in range(colours.shape[2]):
                c = colours[row, column, plane]
                m = sensor_to_world[c]
                x = min(max(m[0, 0] * column + m[0, 1] * row + m[0, 2] - before, 0.0), planes.shape[2] - TAPS)
                y = min(max(m[1, 0] * column + m[1, 1] * row + m[1, 2] - before, 0.0), planes.shape[1] - TAPS)
                j, i = np.uint64(x), np.uint64(y)
                across, down = np.uint64((x - j) * PHASES + 0.5), np.uint64((y - i) * PHASES + 0.5)
                total = np.float32(0)
                for a in range(TAPS):
                    line = np.float32(0)
                    for b in range(TAPS):
                        line += planes[c, i + np.uint64(a), j + np.uint64(b)] * taps[across, b]
                    total += line * taps[down, a]
                light[row, column, plane] = max(total, np.float32(0))
    return light


def add_noise(light: np.ndarray, noise: NoiseModel, rng: np.random.Generator) -> np.ndarray:
    """Gaussian read and shot noise, the same for every colour."""
    return light + np.sqrt(noise.shot[1] * light + noise.read[1]) * rng.standard_normal(light.shape, np.float32)


_cached_nodes = cache(mesh_nodes)


def affine_mesh(size: tuple[int, int], sensor_to_output: np.ndarray) -> np.ndarray:
    """A frame's mesh, from a (3, 2, 3) affine map for each colour."""
    maps = sensor_to_output.astype(np.float32)
    return _cached_nodes(size) @ maps[:, None, :, :2].swapaxes(2, 3) + maps[:, None, None, :, 2]


def as_samples(
    values: np.ndarray,
    colours: np.ndarray,
    sensor_to_output: np.ndarray,
    weights: np.ndarray | None = None,
    defects: np.ndarray = NO_DEFECTS,
) -> FrameSamples:
    """(h, w, P) float values, placed by a (3, 2, 3) affine map for each colour."""
    size = values.shape[0], values.shape[1]
    low = float(values.min())
    step = max(float(values.max()) - low, 1e-9) / 65535
    counts = ((values - low) / step + 0.5).clip(0, 65535).astype(np.uint16)
    if weights is None:
        weights = np.ones((*block_shape(size), 3), np.float32)
    return FrameSamples(counts, colours, -low / step, step, affine_mesh(size, sensor_to_output), weights, defects)


def translation(shift_xy: np.ndarray) -> np.ndarray:
    """(3, 2, 3) maps from one shift for all colours, or a (3, 2) shift for each."""
    maps = np.zeros((3, 2, 3))
    maps[:, 0, 0] = maps[:, 1, 1] = 1
    maps[:, :, 2] = shift_xy
    return maps
