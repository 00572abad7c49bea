"""Reading the camera makers' own formats, through LibRaw."""

import io
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import rawpy
from PIL import Image

from burstfuse.core import cfa, limits
from burstfuse.core.colour import SRGB_TO_XYZ, is_camera_matrix
from burstfuse.core.errors import unsupported_sensor
from burstfuse.core.frame import Frame, Header, Metadata, Settings
from burstfuse.core.tags import Tags
from burstfuse.files import exif
from burstfuse.files.ifd import Code
from burstfuse.files.levels import as_full_colour, black_image, to_levels

ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's for each of LibRaw's flips


def read_header(path: Path) -> Header:
    with _opened(path) as raw:
        return _describe(path, raw)[0]


def read_frame(path: Path) -> Frame:
    with _opened(path) as raw:
        header, image, shot, gps = _describe(path, raw)
        data, sizes = np.atleast_3d(raw.raw_image_visible)[..., :3], raw.sizes
        monochrome = raw.num_colors == 1
        if not monochrome and (raw.num_colors != 3 or not raw.color_desc.startswith(b"RGB")):
            raise unsupported_sensor(header.name, f"the colours {raw.color_desc.decode(errors='replace')}")
        blacks = np.array(raw.black_level_per_channel, float)
        if monochrome or data.shape[2] == 3:
            colours, black = cfa.FULL_COLOUR, blacks[: data.shape[2]]
        else:
            codes = _colour_codes(header, raw)
            colours, black = (
                cfa.parse(codes),
                black_image(blacks[codes][..., None], header.size),
            )
        limit = (_saturation(raw, data) - black.max()) / (raw.white_level - black.max())
        levels = to_levels(data, black, raw.white_level, limit)
        left, top = sizes.crop_left_margin - sizes.left_margin, sizes.crop_top_margin - sizes.top_margin
        crop = (left, top, sizes.crop_width, sizes.crop_height) if sizes.crop_width and min(left, top) >= 0 else None
        gains = np.array(raw.camera_whitebalance[:3])
        neutral = gains.min() / gains if gains.min() > 0 else None
        metadata = Metadata(neutral, _matrix(raw), crop, image, shot, gps)
    return Frame(header, as_full_colour(levels) if monochrome else levels, colours, monochrome, metadata=metadata)


def _opened(path: Path) -> rawpy.RawPy:
    with path.open("rb") as file:  # from memory, LibRaw takes any file name and prints no path of its own
        return rawpy.imread(file)


def _describe(path: Path, raw: rawpy.RawPy) -> tuple[Header, Tags, Tags, Tags]:
    size = raw.sizes.height, raw.sizes.width
    limits.check_frame_size(str(path), size)
    if size[0] > raw.sizes.raw_height or size[1] > raw.sizes.raw_width:  # LibRaw has turned it by 45 degrees
        raise unsupported_sensor(str(path), "a diagonal layout")
    with path.open("rb") as file:
        is_cr3 = file.read(12).endswith(b"ftypcrx ")
        first, shot, gps = exif.read_cr3_directories(file) if is_cr3 else exif.read_directories(file)
    if Code.MODEL not in first:  # not built like a TIFF; the preview knows the camera
        with suppress(rawpy.LibRawError, OSError), Image.open(io.BytesIO(bytes(raw.extract_thumb().data))) as preview:
            first, shot, gps = exif.read_directories(io.BytesIO(preview.info.get("exif", b"")[6:]))
    if not {Code.EXPOSURE_TIME, Code.ISO, Code.TIME_TAKEN} <= shot.keys():
        other = raw.other  # rawpy decodes the whole frame before it tells these
        known = Settings(other.shutter_speed, other.aperture, other.iso_speed, other.focal_length)
        time = other.timestamp if other.timestamp and other.timestamp > datetime(1980, 1, 1) else None
        shot = exif.settings_as_tags(known, time) | shot
    header = exif.make_header(path, size, ORIENTATIONS[raw.sizes.flip % 8], first, shot)
    return header, {code: tag for code, tag in first.items() if code in exif.CREDITS}, shot, gps


def _colour_codes(header: Header, raw: rawpy.RawPy) -> np.ndarray:
    """One period of the visible area's pattern; 3 is the second green."""
    period, sizes = len(np.asarray(raw.raw_pattern)), raw.sizes
    if period > cfa.LONGEST_PERIOD:
        raise unsupported_sensor(header.name, "an unusual colour pattern")
    return np.array(
        [[raw.raw_color(sizes.top_margin + y, sizes.left_margin + x) for x in range(period)] for y in range(period)]
    )


def _saturation(raw: rawpy.RawPy, data: np.ndarray) -> float:
    """Many sensors saturate below their nominal white: the maker says so, or samples pile up at the top."""
    stated = [level for level in raw.camera_white_level_per_channel or [] if level > raw.white_level / 2]
    level, top = min([raw.white_level, *stated]), float(data.max())
    piled = (
        np.count_nonzero(data[::3, ::3] >= 0.995 * top)
        > 3 * np.count_nonzero(abs(data[::3, ::3] / top - 0.98) < 0.0025) + 20
    )
    return min(level, 0.995 * top) if piled and top > 0.7 * level else level


def _matrix(raw: rawpy.RawPy) -> np.ndarray | None:
    """XYZ to camera, from LibRaw's table or else from the file's own matrix."""
    if is_camera_matrix(listed := np.array(raw.rgb_xyz_matrix[:3], float)):
        return listed
    daylight, balanced_to_srgb = np.array(raw.daylight_whitebalance[:3]), np.array(raw.color_matrix[:, :3], float)
    if daylight.min() > 0 and abs(np.linalg.det(balanced_to_srgb)) > 0.01:
        return np.linalg.inv(SRGB_TO_XYZ @ balanced_to_srgb * (daylight / daylight.min()))
    return None
