"""Writing a linear DNG that darktable, RawTherapee and LibRaw all open.

IFD0 holds a preview and the colour tags; a sub-directory holds 16-bit camera RGB with black at 0, since darktable
ignores any other black level in such files.
"""

from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from burstfuse.core.colour import SRGB_TO_XYZ
from burstfuse.core.parallel import Workers
from burstfuse.core.tags import BYTE, LONG, RATIONAL, SHORT, SIGNED_RATIONAL, UNDEFINED, Tag, Tags
from burstfuse.files import exif, ifd, lossless_jpeg, opcodes
from burstfuse.files.ifd import Code
from burstfuse.output.picture import Picture

TILE = 256  # RawTherapee and LibRaw both fail on a single row or column of tiles, so smaller pictures get none
PREVIEW = 256  # longest side
WHITE = 65535
RGB, LINEAR, UNCOMPRESSED, JPEG, D65 = 2, 34892, 1, 7, 21


def is_original(path: Path) -> bool:
    with path.open("rb") as file:
        return Code.DNG_VERSION in ifd.read(file)


def write(path: Path, picture: Picture, own: Tags, workers: Workers) -> None:
    """`own` says what made the picture."""
    # Brackets and shading reach past 1. The pixels are divided down to fit, and BaselineExposure says so.
    headroom = max(1.0, float(picture.rgb.max()))
    with path.open("wb") as file:
        ifd.begin(file)
        raw = _write_pixels(file, picture.rgb, WHITE / headroom, workers) | _geometry_tags(picture)
        shrink = min(1, PREVIEW / max(picture.rgb.shape))
        stride = max(1, int(0.25 / shrink))
        size = [max(1, round(n * shrink)) for n in picture.rgb.shape[1::-1]]
        preview = picture.look().apply(cv2.resize(picture.rgb[::stride, ::stride], size, interpolation=cv2.INTER_AREA))
        first = _write_strip(file, preview) | {Code.SUBFILE_TYPE: Tag.of(LONG, 1), Code.PHOTOMETRIC: Tag.of(SHORT, RGB)}
        first |= _camera_tags(picture, headroom) | own
        ifd.finish(file, first, {Code.SUB_IFDS: raw} | exif.linked_directories(picture.frame.metadata, private=True))


def _write_pixels(file: BinaryIO, rgb: np.ndarray, gain: float, workers: Workers) -> Tags:
    def counts(part: np.ndarray) -> np.ndarray:
        return (part * np.float32(gain) + np.float32(0.5)).clip(0, WHITE).astype("<u2")

    def encode(corner: tuple[int, int]) -> bytes:
        tile = counts(rgb[corner[0] : corner[0] + TILE, corner[1] : corner[1] + TILE])
        tile = cv2.copyMakeBorder(tile, 0, TILE - tile.shape[0], 0, TILE - tile.shape[1], cv2.BORDER_REPLICATE)
        return lossless_jpeg.encode(tile)

    if min(rgb.shape[:2]) <= TILE:
        tags = _write_strip(file, counts(rgb))
    else:
        corners = [(top, left) for top in range(0, rgb.shape[0], TILE) for left in range(0, rgb.shape[1], TILE)]
        lengths = []
        start = file.tell()
        for group in range(0, len(corners), 256):  # a few at a time, to bound the memory
            lengths += [file.write(tile) for tile in workers.each("write", encode, corners[group : group + 256])]
        tags = _layout(rgb.shape, 16, JPEG) | {
            Code.TILE_WIDTH: Tag.of(LONG, TILE),
            Code.TILE_HEIGHT: Tag.of(LONG, TILE),
            Code.TILE_OFFSETS: Tag.of(LONG, start + np.cumsum([0, *lengths[:-1]])),
            Code.TILE_BYTES: Tag.of(LONG, lengths),
        }
    return tags | {
        Code.SUBFILE_TYPE: Tag.of(LONG, 0),
        Code.PHOTOMETRIC: Tag.of(SHORT, LINEAR),
        Code.WHITE: Tag.of(LONG, [WHITE] * 3),
    }


def _write_strip(file: BinaryIO, pixels: np.ndarray) -> Tags:
    file.write(b"\0" * (file.tell() % 2))
    return _layout(pixels.shape, 8 * pixels.itemsize, UNCOMPRESSED) | {
        Code.ROWS_PER_STRIP: Tag.of(LONG, len(pixels)),
        Code.STRIP_OFFSETS: Tag.of(LONG, file.tell()),
        Code.STRIP_BYTES: Tag.of(LONG, file.write(pixels.tobytes())),
    }


def _layout(shape: tuple[int, ...], bits: int, compression: int) -> Tags:
    return {
        Code.WIDTH: Tag.of(LONG, shape[1]),
        Code.HEIGHT: Tag.of(LONG, shape[0]),
        Code.BITS: Tag.of(SHORT, [bits] * 3),
        Code.COMPRESSION: Tag.of(SHORT, compression),
        Code.SAMPLES: Tag.of(SHORT, 3),
        Code.PLANAR: Tag.of(SHORT, 1),
    }


def _carried_warps(picture: Picture) -> list[bytes]:
    """The lens warps that were not applied. They describe the whole frame, so a crop cannot carry them."""
    lens = picture.frame.lens
    if picture.geometry.is_cropped:
        return []
    if not lens.warp or picture.geometry.warp:
        return list(lens.other_warps)
    # Once a colour's fringes are gone from the pixels, an editor must not move it again.
    warp = lens.warp.green_only() if picture.geometry.fringes.any() else lens.warp
    return [opcodes.encode_warp(warp), *lens.other_warps]


def _geometry_tags(picture: Picture) -> Tags:
    geometry, metadata = picture.geometry, picture.frame.metadata
    tags: Tags = {code: tag for code, tag in metadata.image.items() if code == Code.DEFAULT_SCALE}
    if metadata.default_crop and not geometry.is_cropped:
        origin = np.rint(np.multiply(metadata.default_crop[:2], geometry.zoom))
        size = np.minimum(np.rint(np.multiply(metadata.default_crop[2:], geometry.zoom)), geometry.size[::-1] - origin)
        if origin.min() >= 0 and size.min() > 0:
            tags |= {Code.CROP_ORIGIN: Tag.of(LONG, origin), Code.CROP_SIZE: Tag.of(LONG, size)}
    if warps := _carried_warps(picture):
        tags[Code.OPCODES_3] = Tag(UNDEFINED, opcodes.encode_list(warps))
    return tags


def _camera_tags(picture: Picture, headroom: float) -> Tags:
    frame = picture.frame
    metadata, dropped = frame.metadata, {Code.DEFAULT_SCALE.value}
    if picture.geometry.is_cropped or picture.geometry.warp:
        dropped |= exif.GAIN_TABLES
    described = metadata.xyz_to_camera is not None and Code.MATRIX_1 in metadata.image and not frame.monochrome
    if not described:
        dropped |= exif.PROFILE
    tags = {code: tag for code, tag in metadata.image.items() if code not in dropped}
    if not described:
        known = metadata.xyz_to_camera is not None and not frame.monochrome
        matrix = metadata.xyz_to_camera if known else picture.neutral[:, None] * np.linalg.inv(SRGB_TO_XYZ)
        tags |= {Code.MATRIX_1: Tag.of(SIGNED_RATIONAL, np.asarray(matrix)), Code.ILLUMINANT_1: Tag.of(SHORT, D65)}
    tags.pop(Code.WHITE_XY, None)  # editors differ on it, and the two must not both be there
    baseline = ifd.numbers(tags, Code.BASELINE_EXPOSURE, 0)[0] + np.log2(headroom)
    warps = _carried_warps(picture)
    needed = 1 if not warps else 6 if any(warp[3] == opcodes.Kind.WARP_2 for warp in warps) else 3
    version = 7 if any(code > 52540 for code in tags) else 6 if needed == 6 or max(tags) > 52500 else 4
    name = frame.header.camera or "Unknown camera"
    defaults: Tags = {Code.UNIQUE_MODEL: Tag.of_text(name)}
    own: Tags = {
        Code.DNG_VERSION: Tag.of(BYTE, [1, version, 0, 0]),
        Code.BACKWARD_VERSION: Tag.of(BYTE, [1, needed, 0, 0]),
        Code.ORIENTATION: Tag.of(SHORT, frame.header.orientation),
        Code.NEUTRAL: Tag.of(RATIONAL, picture.neutral),
        Code.BASELINE_EXPOSURE: Tag.of(SIGNED_RATIONAL, baseline),
    }
    return defaults | tags | own
