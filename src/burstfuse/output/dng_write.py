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
from burstfuse.files import exif, ifd, lossless_jpeg, opcodes, xmp
from burstfuse.files.ifd import Code
from burstfuse.files.opcodes import Opcode
from burstfuse.output.picture import Picture

TILE = 256  # RawTherapee and LibRaw both fail on a single row or column of tiles, so smaller pictures get none
PREVIEW = 256  # longest side
PREVIEW_SAMPLES = 4  # along each side of a preview pixel
TILES_AT_ONCE = 256  # bounds the memory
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
        first = _write_strip(file, _preview(picture))
        first |= {Code.SUBFILE_TYPE: Tag.of(LONG, 1), Code.PHOTOMETRIC: Tag.of(SHORT, RGB)}
        first |= _camera_tags(picture, headroom) | own
        first |= _version_tags(first, _carried_warps(picture))
        if Code.GAIN_TABLE in first:  # unlike its successor, it belongs with the pixels
            raw[Code.GAIN_TABLE] = first.pop(Code.GAIN_TABLE)
        ifd.finish(file, first, {Code.SUB_IFDS: raw} | exif.linked_directories(picture.frame.metadata, private=True))


def _preview(picture: Picture) -> np.ndarray:
    shrink = min(1, PREVIEW / max(picture.shown_size()))
    size = [max(1, round(n * shrink)) for n in picture.shown_size()[::-1]]
    stride = max(1, int(1 / (PREVIEW_SAMPLES * shrink)))
    return picture.look().apply(cv2.resize(picture.shown()[::stride, ::stride], size, interpolation=cv2.INTER_AREA))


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
        lengths: list[int] = []
        start = file.tell()
        for group in range(0, len(corners), TILES_AT_ONCE):
            lengths += map(file.write, workers.each("write", encode, corners[group : group + TILES_AT_ONCE]))
        tags = _layout(rgb.shape, 16, JPEG) | {
            Code.TILE_WIDTH: Tag.of(LONG, TILE),
            Code.TILE_HEIGHT: Tag.of(LONG, TILE),
            Code.TILE_OFFSETS: Tag.of(LONG, start + np.cumsum([0, *lengths[:-1]])),
            Code.TILE_BYTES: Tag.of(LONG, lengths),
        }
    return tags | {
        Code.SUBFILE_TYPE: Tag.of(LONG, 0),
        Code.PHOTOMETRIC: Tag.of(SHORT, LINEAR),
        Code.BLACK: Tag.of(LONG, [0] * 3),  # without the tag, RawTherapee takes the camera's level from its own table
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


def _carried_warps(picture: Picture) -> list[Opcode]:
    """The lens warps that were not applied. They describe the whole frame, so a crop cannot carry them."""
    lens, geometry = picture.frame.lens, picture.geometry
    if geometry.is_cropped:
        return []
    warps = list(map(opcodes.decode, lens.other_warps if geometry.warp else lens.warp_opcodes + lens.other_warps))
    # Once the fringes are gone from the pixels, an editor must not move the colours again.
    return list(map(opcodes.green_only, warps)) if geometry.fringes.any() else warps


def _geometry_tags(picture: Picture) -> Tags:
    tags: Tags = {}
    if (pixel_size := picture.frame.metadata.pixel_size) != (1, 1):
        tags[Code.DEFAULT_SCALE] = Tag.of(RATIONAL, pixel_size)
    top, left, height, width = picture.default_crop()
    tags |= {Code.CROP_ORIGIN: Tag.of(LONG, (left, top)), Code.CROP_SIZE: Tag.of(LONG, (width, height))}
    if user_crop := picture.user_crop():
        tags[Code.USER_CROP] = Tag.of(RATIONAL, user_crop)
    if warps := _carried_warps(picture):
        tags[Code.OPCODES_3] = Tag(UNDEFINED, opcodes.encode_list([warp.encoded() for warp in warps]))
    return tags


def _version_tags(tags: Tags, warps: list[Opcode]) -> Tags:
    """The minor version that defines all that is written, and the one that a reader needs."""
    second = [warp for warp in warps if warp.kind == opcodes.Kind.WARP_2]
    version = 7 if Code.GAIN_TABLE_2 in tags else 6 if second or max(tags) >= Code.GAIN_TABLE else 4
    needed = 6 if any(not warp.optional for warp in second) else 3 if warps else 1
    return {
        Code.DNG_VERSION: Tag.of(BYTE, [1, version, 0, 0]),
        Code.BACKWARD_VERSION: Tag.of(BYTE, [1, needed, 0, 0]),
    }


def _camera_tags(picture: Picture, headroom: float) -> Tags:
    frame = picture.frame
    metadata, dropped = frame.metadata, set()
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
    if packet := xmp.packet(metadata.xmp, private=True):
        tags[Code.XMP] = Tag(BYTE, packet)
    name = frame.header.camera or "Unknown camera"
    defaults: Tags = {Code.UNIQUE_MODEL: Tag.of_text(name)}
    own: Tags = {
        Code.ORIENTATION: Tag.of(SHORT, frame.header.orientation),
        Code.NEUTRAL: Tag.of(RATIONAL, picture.neutral),
        Code.BASELINE_EXPOSURE: Tag.of(SIGNED_RATIONAL, baseline),
    }
    return defaults | tags | own
