"""The pictures that bursts are simulated from."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from burstfuse.core.errors import BurstError

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp"}


def load_photos(folder: Path) -> list[np.ndarray]:
    """Every picture in or below `folder`, in name order, as (H, W, 3) uint8 sRGB."""
    paths = [p for p in sorted(folder.rglob("*")) if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]
    if not paths:
        raise BurstError(f"{folder}: no photos found. Give a folder of sharp JPEG, PNG, WebP or TIFF pictures.")
    return [load_photo(path) for path in paths]


def load_photo(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise BurstError(f"{path}: not a readable picture ({error}). Take it out of the folder.") from error


def random_crop(photo: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """A square from anywhere in `photo`, which is mirrored outwards if it is too small."""
    short = [max(side - n, 0) for n in photo.shape[:2]]
    if any(short):
        photo = np.pad(photo, ((0, short[0]), (0, short[1]), (0, 0)), "symmetric")
    top, left = (rng.integers(n - side + 1) for n in photo.shape[:2])
    return photo[top : top + side, left : left + side]


def training_crop(photos: list[np.ndarray], side: int, rng: np.random.Generator) -> np.ndarray:
    """The busiest of a few random squares, turned and mirrored at random: blank sky teaches little."""
    crops = [random_crop(photos[rng.integers(len(photos))], side, rng) for _ in range(rng.integers(1, 5))]
    crop = max(crops, key=lambda c: cv2.norm(c[1::4, 1:, 1], c[:-1:4, :-1, 1], cv2.NORM_L1))
    crop = np.rot90(crop, int(rng.integers(4)))
    return np.ascontiguousarray(crop[::-1] if rng.random() < 0.5 else crop)
