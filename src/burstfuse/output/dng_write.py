"""Writing a linear DNG that darktable, RawTherapee and LibRaw all open.

IFD0 holds a preview and the colour tags; a sub-directory holds 16-bit camera RGB with black at 0, since darktable
ignores any other black level in such files.
"""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from burstfuse.core.colour import SRGB_TO_XYZ
from burstfuse.core.frame import Metadata
from burstfuse.core.parallel import Workers
from burstfuse.core.tags import BYTE, LONG, RATIONAL, SHORT, SIGNED_RATIONAL, UNDEFINED, Tag, Tags
from burstfuse.files import exif, ifd, lossless_jpeg, opcodes, xmp
from burstfuse.files.ifd import Code
from burstfuse.files.opcodes import Opcode
from burstfuse.output import editors
from burstfuse.output.compact import WHITE, Companding
from burstfuse.output.picture import Picture

TILE = 256  # RawTherapee and LibRaw both fail on a single row or column of tiles, so smaller pictures get none
PREVIEW_QUALITY = 88
TILES_AT_ONCE = 256  # bounds the memory
YCBCR, LINEAR, UNCOMPRESSED, JPEG, D65, SRGB, CENTRED = 6, 34892, 1, 7, 21, 2, 1


def write(path: Path, picture: Picture, own: Tags, *, compact: bool = False) -> None:
    """`own` says what made the picture."""
    # Brackets and shading reach past 1. The pixels are divided down to fit, and BaselineExposure says so.
    headroom = max(1.0, float(picture.rgb.max()))
    companding = Companding.of(picture.residual.noise, headroom) if compact else None
    metadata = editors.metadata(picture, headroom)

    def stored(part: np.ndarray) -> np.ndarray:
        counts = (part * np.float32(WHITE / headroom) + np.float32(0.5)).clip(0, WHITE).astype("<u2")
        return companding.codes.take(counts) if companding else counts

    with path.open("wb") as file:
        ifd.begin(file)
        raw = _write_pixels(file, picture.rgb, stored, Workers(picture.threads)) | _geometry_tags(picture)
        if companding:
            raw[Code.LINEARISATION] = Tag.of(SHORT, companding.table)
        first = _write_preview(file, editors.preview(picture)) | _camera_tags(picture, metadata, headroom) | own
        first |= _version_tags(first, _carried_warps(picture))
        if Code.GAIN_TABLE in first:  # unlike its successor, it belongs with the pixels
            raw[Code.GAIN_TABLE] = first.pop(Code.GAIN_TABLE)
        ifd.finish(file, first, {Code.SUB_IFDS: raw} | exif.linked_directories(metadata, private=True))


def _write_preview(file: BinaryIO, srgb: np.ndarray) -> Tags:
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(srgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, PREVIEW_QUALITY])
    return _write_strip(file, jpeg.tobytes(), _layout(srgb.shape, 8, JPEG)) | {
        Code.SUBFILE_TYPE: Tag.of(LONG, 1),
        Code.PHOTOMETRIC: Tag.of(SHORT, YCBCR),
        Code.PREVIEW_COLOUR_SPACE: Tag.of(LONG, SRGB),
        # These are JFIF's.
        Code.YCBCR_COEFFICIENTS: Tag.of(RATIONAL, (0.299, 0.587, 0.114)),
        Code.YCBCR_SUBSAMPLING: Tag.of(SHORT, (2, 2)),
        Code.YCBCR_POSITIONING: Tag.of(SHORT, CENTRED),
        Code.YCBCR_RANGE: Tag.of(RATIONAL, (0, 255, 128, 255, 128, 255)),
    }


def _write_pixels(
    file: BinaryIO, rgb: np.ndarray, stored: Callable[[np.ndarray], np.ndarray], workers: Workers
) -> Tags:
    def encode(corner: tuple[int, int]) -> bytes:
        tile = stored(rgb[corner[0] : corner[0] + TILE, corner[1] : corner[1] + TILE])
        tile = cv2.copyMakeBorder(tile, 0, TILE - tile.shape[0], 0, TILE - tile.shape[1], cv2.BORDER_REPLICATE)
        return lossless_jpeg.encode(tile)

    if min(rgb.shape[:2]) <= TILE:
        tags = _write_strip(file, stored(rgb).tobytes(), _layout(rgb.shape, 16, UNCOMPRESSED))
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


def _write_strip(file: BinaryIO, data: bytes, layout: Tags) -> Tags:
    file.write(b"\0" * (file.tell() % 2))
    return layout | {
        Code.ROWS_PER_STRIP: layout[Code.HEIGHT],
        Code.STRIP_OFFSETS: Tag.of(LONG, file.tell()),
        Code.STRIP_BYTES: Tag.of(LONG, file.write(data)),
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


def _camera_tags(picture: Picture, metadata: Metadata, headroom: float) -> Tags:
    frame, dropped = picture.frame, set()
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
