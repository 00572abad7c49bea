"""The pictures, and the dark frames, that bursts are simulated from."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from burstfuse.core import cfa
from burstfuse.core.colour import srgb_encode, srgb_to_balanced
from burstfuse.core.errors import BurstError
from burstfuse.files.bare import Layout
from burstfuse.files.find import BARE_SUFFIXES, RAW_SUFFIXES
from burstfuse.files.read import read_frame
from burstfuse.guides.guide import grey_world
from burstfuse.models.stack import quick_demosaick

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp"}
MOST_PATTERN = 3  # read sigmas; sensors have been measured with up to 0.55
RAW_REDUCTION = 3  # at a third of its size, a raw has every colour at every pixel and a third of its noise
MOST_DARKS, DARK_SIDE = 32, 1024  # frames, and pixels of each, that are kept: as many as the longest simulated burst


def load_photos(folder: Path, *, raws: bool = True) -> list[np.ndarray]:
    """Every picture in or below `folder`, in name order: (H, W, 3) uint8 sRGB, or from a raw, float32 linear sRGB."""
    paths = _files(folder, SUFFIXES | RAW_SUFFIXES)
    if not paths:
        raise BurstError(f"{folder}: no photos found. Give a folder of sharp JPEG, PNG, WebP, TIFF or raw pictures.")
    if not raws and (raw := next((path for path in paths if path.suffix.lower() not in SUFFIXES), None)):
        raise BurstError(f"{raw}: a raw, and scores are of bursts simulated from sRGB photos. Give a folder of those.")
    return [load_photo(path) if path.suffix.lower() in SUFFIXES else load_raw(path) for path in paths]


def load_raw(path: Path) -> np.ndarray:
    """Reduced and white-balanced, with no curve and no colour cut off. Its bright parts are brought to about 1."""
    frame = read_frame(path)
    levels, neutral, matrix = frame.levels, frame.metadata.neutral, frame.metadata.xyz_to_camera
    rgb = (levels.counts - np.float32(levels.black)) / np.float32(levels.span)
    if rgb.shape[2] == 1:
        rgb = quick_demosaick(rgb[..., 0], cfa.tiled(frame.colours, frame.header.size)[..., 0])
    rgb = np.minimum(rgb * (grey_world(frame) if neutral is None else 1 / neutral).astype(np.float32), levels.ceiling)
    rgb = cv2.resize(rgb, None, fx=1 / RAW_REDUCTION, fy=1 / RAW_REDUCTION, interpolation=cv2.INTER_AREA)
    to_srgb = np.eye(3) if matrix is None or frame.monochrome else np.linalg.inv(srgb_to_balanced(matrix))
    return cv2.transform(rgb, to_srgb / max(float(np.percentile(rgb[..., 1], 99)), 1e-6))


def load_darks(folder: Path) -> np.ndarray:
    """(frames, H, W) float32 from the middles of dark frames, less their mean, in sigmas of the noise between them."""
    paths = _files(folder, RAW_SUFFIXES | BARE_SUFFIXES)[:MOST_DARKS]
    if len(paths) < 2:
        raise BurstError(f"{folder}: holds {len(paths)} dark frames. Give two or more raws, TIFFs or PNGs.")
    darks = []
    for path in paths:
        levels = read_frame(path, Layout("mono", white=65535) if path.suffix.lower() in BARE_SUFFIXES else None).levels
        top, left = (max(n - DARK_SIDE, 0) // 2 for n in levels.counts.shape[:2])
        darks.append((levels.counts[top : top + DARK_SIDE, left : left + DARK_SIDE, 0] - levels.black) / levels.span)
        if darks[-1].shape != darks[0].shape:
            raise BurstError(f"{path}: differs in size from {paths[0].name}. Give dark frames of one camera.")
    stack = np.array(darks, np.float32)
    sigma = np.sqrt(stack.var(0, ddof=1).mean())
    if not stack.mean(0).std() < MOST_PATTERN * sigma:
        raise BurstError(f"{folder}: its frames show a scene, or are copies. Take several with the lens cap on.")
    return (stack - stack.mean()) / sigma


def as_srgb(photo: np.ndarray) -> np.ndarray:
    """uint8, from either kind of photo."""
    return photo if photo.dtype == np.uint8 else np.rint(255 * srgb_encode(photo)).astype(np.uint8)


def _files(folder: Path, suffixes: set[str]) -> list[Path]:
    return [p for p in sorted(folder.rglob("*")) if p.suffix.lower() in suffixes and not p.name.startswith(".")]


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
    crop = max(crops, key=lambda c: cv2.norm(as_srgb(c[1::4, 1:, 1]), as_srgb(c[:-1:4, :-1, 1]), cv2.NORM_L1))
    crop = np.rot90(crop, int(rng.integers(4)))
    return np.ascontiguousarray(crop[::-1] if rng.random() < 0.5 else crop)
