"""What sets the later frames of a burst apart from its first.

Each takes the (side, side, 3) light and the width of a photosite in its pixels, and gives the light in frame n.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np

from burstfuse.core.resample import sample_at
from burstfuse.simulate import camera, drawing

Generator = np.random.Generator
Event = Callable[[int], np.ndarray]


def still(light: np.ndarray, pixel: float, rng: Generator) -> Event:
    return lambda n: light


def mover(light: np.ndarray, pixel: float, rng: Generator) -> Event:
    """Parts of the scene travel, and uncover something else, which may differ from them only a little."""
    subject = cv2.GaussianBlur(drawing.windows(len(light), rng), (0, 0), 0.7)
    velocity, contrast = rng.normal(0, 1, 2) * 20 ** rng.random() * pixel, min(10 ** rng.uniform(-1, 1.5), 1)
    other = cv2.flip(light, -1)
    if rng.random() < 0.4:  # it differs in colour or brightness, more than in detail
        tint = np.exp(rng.normal(0, 0.5, 3))
        other = cv2.transform(
            cv2.blur(light, rng.choice([1, 15], 2).tolist()), np.diag(tint / tint.mean() ** rng.integers(2))
        )
    behind = cv2.blendLinear(other, light, contrast * subject, 1 - contrast * subject)
    if rng.random() < 0.3:  # it arrives only after the first frame
        light, behind = behind, light

    def frame(n: int) -> np.ndarray:
        travel = velocity * ((n + 1) // 2) * (-1) ** n + rng.normal(0, 0.5, 2)
        mask = _shifted(subject, travel).clip(0, 1)
        return cv2.blendLinear(_shifted(light, travel), behind, mask, 1 - mask)

    return frame


def breeze(light: np.ndarray, pixel: float, rng: Generator) -> Event:
    """Leaves or ripples: in part of the scene, each small patch sways its own way."""
    side = len(light)
    patches, reach = math.ceil(side / (pixel * 3 * 10 ** rng.random())) + 1, pixel * 0.3 * 12 ** rng.random()
    where = (reach * (0.5 + 6 * _smooth_noise(3, side, rng)[..., :1] + rng.normal(2, 3)).clip(0, 1)).astype(np.float32)
    grid = np.indices((side, side), np.float32)[::-1].transpose(1, 2, 0)
    return lambda n: sample_at(light, grid + where * _smooth_noise(patches, side, rng), cv2.INTER_CUBIC)


def slip(light: np.ndarray, pixel: float, rng: Generator) -> Event:
    """Misaligned by a pixel or two, which only fine detail shows."""
    return lambda n: _shifted(light, rng.normal(0, 1.2 * pixel, 2))


def blur(light: np.ndarray, pixel: float, rng: Generator) -> Event:
    """Most frames are out of focus, or shaken along a line."""
    size, smear = rng.uniform(0.5, 2.2) * pixel, rng.choice([0, 1]) * rng.random()

    def frame(n: int) -> np.ndarray:
        sigma, angle = size * rng.uniform(0.8, 1.1), rng.uniform(0, np.pi)
        y, x = np.ogrid[(slice(-math.ceil(2.5 * sigma), math.ceil(2.5 * sigma) + 1),) * 2]
        along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        kernel = np.exp(-0.5 * ((along / sigma) ** 2 + (across / max(sigma * (1 - smear), 0.4)) ** 2))
        return cv2.filter2D(light, -1, kernel / kernel.sum()) if rng.random() < 0.85 else light

    return frame


def flicker(light: np.ndarray, pixel: float, rng: Generator) -> Event:
    """The light changes its strength and colour, in patches or in bands down the rows."""
    side, depth, patches = len(light), 0.004 * 40 ** rng.random(), int(rng.integers(2, 8))
    banded = rng.random() < 0.4

    def frame(n: int) -> np.ndarray:
        strength, warmth = np.split(_smooth_noise(patches, side, rng)[:, : 1 if banded else side], 2, 2)
        return light * np.exp(depth * (strength + warmth * np.array([0.5, 0, -0.5], np.float32)))

    return frame


def _shifted(image: np.ndarray, travel: np.ndarray) -> np.ndarray:
    shift = camera.translation(travel)[0]
    return cv2.warpAffine(image, shift, image.shape[:2], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def _smooth_noise(patches: int, side: int, rng: Generator) -> np.ndarray:
    """(side, side, 2) of about unit variance."""
    return cv2.resize(
        rng.standard_normal((patches, patches, 2), np.float32), (side, side), interpolation=cv2.INTER_CUBIC
    )
