"""Reading the camera makers' own formats, through LibRaw."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import rawpy

from burstfuse.core import cfa, limits
from burstfuse.core.colour import SRGB_TO_XYZ, is_camera_matrix
from burstfuse.core.errors import unsupported_colours, unsupported_sensor
from burstfuse.core.frame import Frame, Header, Levels, Metadata, Settings
from burstfuse.files import codings, exif
from burstfuse.files.ifd import Code
from burstfuse.files.levels import as_full_colour, black_image, to_levels

ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's for each of LibRaw's flips
PHASE_ONE = re.compile(b"IIII.waR|MMMMRaw", re.DOTALL)  # within a file's first bytes
PHASE_ONE_FULL = 0xFFFC  # 14 bits, shifted up to 16
HEADERLESS = "It has no header: size, pattern and levels are guessed from its length. If they are wrong, give --cfa."


def read_header(path: Path) -> Header:
    with _opened(path) as raw:
        return _describe(path, raw)[0]


def read_frame(path: Path) -> Frame:
    with _opened(path) as raw:
        header, directories = _describe(path, raw)
        monochrome, is_mosaic = raw.num_colors == 1, raw.raw_type == rawpy.RawType.Flat
        if not (monochrome or raw.color_desc == b"RGBG"):
            raise unsupported_colours(header.name)
        codes = _colour_codes(header, raw) if is_mosaic and not monochrome else None
        metadata = _metadata(path, raw, directories)
        levels = _phase_one_levels(raw, codes) if is_mosaic and _is_phase_one(path) else _levels(raw, codes)
        if (not is_mosaic or directories.maker.multiple_exposure) and _is_balanced(raw):
            metadata = _balanced(metadata, is_srgb=not is_mosaic and header.camera.upper().startswith("NIKON"))
        notes = (HEADERLESS,) if _is_headerless(path, raw) else ()
    colours = cfa.FULL_COLOUR if codes is None else cfa.parse(codes)
    levels = as_full_colour(levels) if monochrome else levels
    return Frame(header, levels, colours, monochrome, metadata=metadata, notes=notes)


def headerless_size(path: Path) -> tuple[int, int] | None:
    """For a file that is nothing but samples: the height and width of the camera whose files have its length."""
    with _opened(path) as raw:
        return (raw.sizes.raw_height, raw.sizes.raw_width) if _is_headerless(path, raw) else None


@contextmanager
def _opened(path: Path) -> Iterator[rawpy.RawPy]:
    codings.refuse_known(path)
    try:
        # From memory, LibRaw takes any file name and prints no path of its own.
        with path.open("rb") as file, rawpy.imread(file) as raw:
            yield raw
    except rawpy.LibRawFileUnsupportedError:
        codings.refuse_if_intact(path)
        raise


def _describe(path: Path, raw: rawpy.RawPy) -> tuple[Header, exif.Directories]:
    size = raw.sizes.height, raw.sizes.width
    limits.check_frame_size(str(path), size)
    if size[0] > raw.sizes.raw_height or size[1] > raw.sizes.raw_width:  # LibRaw has turned it by 45 degrees
        raise unsupported_sensor(str(path), "a diagonal layout")
    with path.open("rb") as file:
        directories = exif.read_directories(file)
    if Code.MODEL not in directories.first:
        with suppress(rawpy.LibRawError):
            directories = exif.read_preview(bytes(raw.extract_thumb().data))
    if not {Code.EXPOSURE_TIME, Code.ISO, Code.TIME_TAKEN} <= directories.exif.keys():
        other = raw.other  # rawpy decodes the whole frame before it tells these
        known = Settings(other.shutter_speed, other.aperture, other.iso_speed, other.focal_length)
        time = other.timestamp if other.timestamp and other.timestamp > datetime(1980, 1, 1) else None
        directories = replace(directories, exif=exif.settings_as_tags(known, time) | directories.exif)
    return exif.make_header(path, size, ORIENTATIONS[raw.sizes.flip % 8], directories), directories


def _metadata(path: Path, raw: rawpy.RawPy, directories: exif.Directories) -> Metadata:
    sizes, gains = raw.sizes, np.array(raw.camera_whitebalance[:3])
    left, top = sizes.crop_left_margin - sizes.left_margin, sizes.crop_top_margin - sizes.top_margin
    return replace(
        directories.inherited(path, exif.CREDITS, raw.lens.model.strip()),
        neutral=gains.min() / gains if gains.min() > 0 else None,
        xyz_to_camera=_matrix(raw),
        default_crop=(left, top, sizes.crop_width, sizes.crop_height) if min(left, top) >= 0 else None,
        pixel_size=(max(sizes.pixel_aspect, 1), max(1 / sizes.pixel_aspect, 1)),
    )


def _levels(raw: rawpy.RawPy, codes: np.ndarray | None) -> Levels:
    data, blacks = np.atleast_3d(raw.raw_image_visible), np.array(raw.black_level_per_channel, float)
    if data.shape[2] == 4 and data[..., 3].any():  # pixel shift records both greens at every pixel
        data = np.dstack([data[..., 0], (data[..., 1] + data[..., 3].astype(np.uint32) + 1) // 2, data[..., 2]])
    data = data[..., : min(raw.num_colors, 3)].astype(np.uint16, copy=False)
    black = blacks[: data.shape[2]] if codes is None else black_image(blacks[codes][..., None], data.shape[:2])
    limit = (_saturation(raw) - black.max()) / (raw.white_level - black.max())
    return to_levels(data, black, raw.white_level, limit)


def _phase_one_levels(raw: rawpy.RawPy, codes: np.ndarray | None) -> Levels:
    """LibRaw applies these files' black levels and flat field only as it develops, so the samples come from there."""
    saturated, white = np.atleast_3d(raw.raw_image_visible >= PHASE_ONE_FULL), raw.white_level
    rgb = raw.postprocess(
        demosaic_algorithm=rawpy.DemosaicAlgorithm.LINEAR,
        output_color=rawpy.ColorSpace.raw,
        no_auto_scale=True,
        no_auto_bright=True,
        gamma=(1, 1),
        output_bps=16,
        user_flip=0,
    )
    data = rgb[..., :1] if codes is None else np.take_along_axis(rgb, cfa.tiled(cfa.parse(codes), rgb.shape[:2]), 2)
    return to_levels(np.where(saturated, white, data), 0, white)


def _is_phase_one(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(PHASE_ONE.search(file.read(40)))


def _is_headerless(path: Path, raw: rawpy.RawPy) -> bool:
    """Whether samples of a whole number of bits fill the file exactly."""
    bits, spare = divmod(8 * path.stat().st_size, max(raw.sizes.raw_height * raw.sizes.raw_width, 1))
    return not spare and bits <= 16


def _is_balanced(raw: rawpy.RawPy) -> bool:
    """Whether the camera applied the white balance. rawpy does not say, but LibRaw then develops with gains of 1."""
    raw.dcraw_process(half_size=True, use_camera_wb=True, output_color=rawpy.ColorSpace.raw)
    return not np.ptp(np.array(raw.auto_whitebalance)[:3])


def _balanced(metadata: Metadata, *, is_srgb: bool) -> Metadata:
    """The camera's gains become part of its matrix. LibRaw decodes Nikon's small raws to sRGB's primaries."""
    matrix = metadata.xyz_to_camera
    if is_srgb:
        matrix = np.linalg.inv(SRGB_TO_XYZ)
    elif matrix is not None and metadata.neutral is not None:
        matrix = matrix / metadata.neutral[:, None]
    return replace(metadata, neutral=np.ones(3), xyz_to_camera=matrix)


def _colour_codes(header: Header, raw: rawpy.RawPy) -> np.ndarray:
    """One period of the visible area's pattern; 3 is the second green."""
    period, sizes = len(np.asarray(raw.raw_pattern)), raw.sizes
    if period > cfa.LONGEST_PERIOD:
        raise unsupported_sensor(header.name, "an unusual colour pattern")
    return np.array(
        [[raw.raw_color(sizes.top_margin + y, sizes.left_margin + x) for x in range(period)] for y in range(period)]
    )


def _saturation(raw: rawpy.RawPy) -> float:
    """Where the maker says that the sensor saturates. A level under half of white is meant for another bit depth."""
    stated = [level for level in raw.camera_white_level_per_channel or [] if level > raw.white_level / 2]
    return min([raw.white_level, *stated])


def _matrix(raw: rawpy.RawPy) -> np.ndarray | None:
    """XYZ to camera, from LibRaw's table or else from the file's own matrix."""
    if is_camera_matrix(listed := np.array(raw.rgb_xyz_matrix[:3], float)):
        return listed
    daylight, balanced_to_srgb = np.array(raw.daylight_whitebalance[:3]), np.array(raw.color_matrix[:, :3], float)
    if daylight.min() > 0 and abs(np.linalg.det(balanced_to_srgb)) > 0.01:
        return np.linalg.inv(SRGB_TO_XYZ @ balanced_to_srgb * (daylight / daylight.min()))
    return None
