"""Photographing a picture with a simulated handheld camera, into DNG files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from burstfuse.core import cfa
from burstfuse.core.colour import SRGB_TO_XYZ
from burstfuse.core.noise import NoiseModel
from burstfuse.files.ifd import Code
from burstfuse.simulate import camera

XYZ_TO_CAMERA = camera.CAMERAS[3]
NEUTRAL = (XYZ_TO_CAMERA @ SRGB_TO_XYZ).sum(1) / (XYZ_TO_CAMERA @ SRGB_TO_XYZ).sum(1)[1]
SRGB_TO_CAMERA = XYZ_TO_CAMERA @ SRGB_TO_XYZ / (XYZ_TO_CAMERA @ SRGB_TO_XYZ).sum(1)[1]
BLACK, WHITE = 2048, 16383


def to_camera(srgb: np.ndarray) -> np.ndarray:
    """uint8 sRGB -> float32 linear camera RGB."""
    return cv2.transform(camera.UNDO_GAMMA[srgb], SRGB_TO_CAMERA)


def expose(
    world: np.ndarray,
    size: tuple[int, int],
    noise: NoiseModel,
    rng: np.random.Generator,
    *,
    shift: Iterable[float] = (0, 0),
    turn_deg: float = 0,
    colours: np.ndarray = cfa.RGGB,
) -> np.ndarray:
    """(H, W) noisy values, or (H, W, 3), of the middle of `world` seen `shift` (x, y) pixels further on."""
    to_world = cv2.getRotationMatrix2D((size[1] / 2, size[0] / 2), turn_deg, 1)
    to_world[:, 2] += (np.subtract(world.shape[:2], size) // 2)[::-1] + np.array(list(shift))
    sites = np.ascontiguousarray(cfa.tiled(colours, size))
    light = camera.look(camera.planar(world), np.stack([to_world] * 3), sites, camera.interpolator(4))
    return camera.add_noise(light, noise, rng).squeeze()


def write_mosaic(
    path: Path, values: np.ndarray, tags: Iterable[tuple[int, str, int, Any]] = (), colours: np.ndarray = cfa.RGGB
) -> None:
    """A DNG of linear `values`. `tags` are as tifffile's `extratags`, and replace the usual ones."""

    def rationals(numbers: np.ndarray) -> list[int]:
        return [part for number in numbers.ravel() for part in (round(number * 10000), 10000)]

    usual: list[tuple[int, str, int, Any]] = [
        (Code.MAKE, "s", 0, "Simulated"),
        (Code.MODEL, "s", 0, "Handheld"),
        (Code.UNIQUE_MODEL, "s", 0, "Simulated Handheld"),
        (Code.DNG_VERSION, "B", 4, (1, 4, 0, 0)),
        (Code.CFA_SIZE, "H", 2, colours.shape[:2]),
        (Code.CFA_PATTERN, "B", colours.size, colours.ravel().tolist()),
        (Code.BLACK, "H", 1, BLACK),
        (Code.WHITE, "H", 1, WHITE),
        (Code.MATRIX_1, "2i", 9, rationals(XYZ_TO_CAMERA)),
        (Code.ILLUMINANT_1, "H", 1, 21),
        (Code.NEUTRAL, "2I", 3, rationals(NEUTRAL)),
    ]
    counts = np.rint(values * (WHITE - BLACK) + BLACK).clip(0, WHITE).astype(np.uint16)
    chosen = {int(tag[0]): (int(tag[0]), *tag[1:], True) for tag in [*usual, *tags]}
    tifffile.imwrite(path, counts, photometric="cfa", subfiletype=0, metadata=None, extratags=list(chosen.values()))
