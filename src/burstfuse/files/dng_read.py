"""Reading DNG files: mosaics of any compression, monochrome and linear ones."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from burstfuse.core import cfa, limits
from burstfuse.core.colour import is_camera_matrix
from burstfuse.core.errors import unsupported_colours, unsupported_sensor
from burstfuse.core.frame import Frame, Header, Levels, Metadata
from burstfuse.core.lens import Size
from burstfuse.core.noise import NoiseModel
from burstfuse.core.tags import SHORT, Tag, Tags
from burstfuse.files import exif, ifd, opcodes, profile, tiff
from burstfuse.files.corrections import Corrections
from burstfuse.files.ifd import Code
from burstfuse.files.levels import as_full_colour, black_image, float_ceiling, to_levels
from burstfuse.files.opcodes import Kind, Opcode

MOSAIC, LINEAR = 32803, 34892
# EXIF light sources by colour temperature, to pick the matrix made for the light nearest to daylight.
KELVIN = {1: 5500, 3: 2850, 4: 5500, 9: 5500, 10: 6500, 11: 7500, 17: 2850, 20: 5500, 21: 6500, 22: 7500, 23: 5000}
DAYLIGHT_KELVIN, UNKNOWN_KELVIN = 6500, 4000  # the lights that are not listed are mostly fluorescent
MOST_STRETCH = 4  # of DefaultScale, either way; sensors and anamorphic lenses need 2
LEAST_LINEAR_LIMIT = 0.1  # cameras state 0.5 to 1
MOST_BALANCE = 100  # between two colours' gains; candlelight needs about 10


def read_header(path: Path) -> Header:
    with tifffile.TiffFile(path) as file:
        return _open(path, file)[0]


def read_frame(path: Path) -> Frame:
    with tifffile.TiffFile(path) as file:
        header, page, directories = _open(path, file)
        tags = directories.first
        colours = _colours(header.name, tags, page)
        widening, stored = tiff.widening(page), _deinterleaved(tiff.decode(page), tags)
    if widening != 1:
        stored = (stored * np.float32(widening) + np.float32(0.5)).astype(stored.dtype)
        tags = tags | {Code.BITS: Tag.of(SHORT, 8 * stored.itemsize)}
    corrections = Corrections(header, colours)
    levels = _linearised(stored, tags, corrections)
    if Code.LINEARISATION not in tags:
        levels = replace(levels, step=levels.step * widening)
    monochrome = stored.shape[2] == 1 and colours.shape[2] == 3
    return Frame(
        header,
        as_full_colour(levels) if monochrome else levels,
        colours,
        monochrome,
        _noise(tags),
        _metadata(path, directories),
        corrections.finished_lens(monochrome),
        np.concatenate([np.zeros((0, 2), np.int64), *corrections.bad_pixels]),
        tuple(corrections.notes),
    )


def _open(path: Path, file: tifffile.TiffFile) -> tuple[Header, tifffile.TiffPage, exif.Directories]:
    """The raw picture's own tags are added to those of IFD0."""
    pages = [file.pages.first, *(file.pages.first.pages or [])]
    raws = [p for p in (page.aspage() for page in pages) if p.subfiletype == 0 and p.photometric in (MOSAIC, LINEAR)]
    if not raws:
        raise ValueError("it holds no raw picture")
    tiff.check_page(str(path), raws[0])
    with path.open("rb") as stream:
        directories = exif.read_directories(stream)
        tags = profile.little_endian(directories.first | ifd.read(stream, raws[0].offset), file.byteorder)
    top, left, bottom, right = _active_area(tags, (raws[0].imagelength, raws[0].imagewidth))
    limits.check_frame_size(str(path), (bottom - top, right - left))
    orientation = int(ifd.numbers(directories.first, Code.ORIENTATION, 1)[0])
    header = exif.make_header(path, (bottom - top, right - left), orientation, directories)
    return header, raws[0], replace(directories, first=tags)


def _metadata(path: Path, directories: exif.Directories) -> Metadata:
    """Crops and pixel shapes that make no sense are ignored."""
    tags = directories.first
    neutral, matrix = _colour(tags)
    crop = np.append(ifd.numbers(tags, Code.CROP_ORIGIN, (0, 0)), ifd.numbers(tags, Code.CROP_SIZE))
    user, pixel = ifd.numbers(tags, Code.USER_CROP), ifd.numbers(tags, Code.DEFAULT_SCALE)
    has_crop = len(crop) == 4 and 0 <= crop.min() <= crop.max() <= limits.LONGEST_SIDE
    has_user_crop = len(user) == 4 and 0 <= user.min() <= user.max() <= 1 and (user[:2] < user[2:]).all()
    has_shape = len(pixel) == 2 and 1 / MOST_STRETCH <= pixel.min() <= pixel.max() <= MOST_STRETCH
    return replace(
        directories.inherited(path, exif.INHERITED),
        neutral=neutral,
        xyz_to_camera=matrix,
        default_crop=tuple(crop.tolist()) if has_crop else None,
        user_crop=tuple(user.tolist()) if has_user_crop else None,
        pixel_size=tuple(pixel.tolist()) if has_shape else (1.0, 1.0),
    )


def _active_area(tags: Tags, size: Size) -> tuple[int, int, int, int]:
    top, left, bottom, right = map(int, ifd.numbers(tags, Code.ACTIVE_AREA, (0, 0, *size)))
    if not (0 <= top < bottom <= size[0] and 0 <= left < right <= size[1]):
        raise ValueError("its active area lies outside the picture")
    return top, left, bottom, right


def _colours(name: str, tags: Tags, page: tifffile.TiffPage) -> np.ndarray:
    if page.photometric == LINEAR:
        if page.samplesperpixel not in (1, 3):
            raise unsupported_colours(name)
        return cfa.FULL_COLOUR
    planes = ifd.numbers(tags, Code.PLANE_COLOURS, (0, 1, 2)).astype(int)
    pattern = ifd.numbers(tags, Code.CFA_PATTERN).astype(int)
    if set(planes) != {0, 1, 2} or len(planes) != 3 or pattern.max() > 2:
        raise unsupported_colours(name)
    if ifd.numbers(tags, Code.CFA_LAYOUT, 1)[0] != 1:
        raise unsupported_sensor(name, "a diagonal layout")
    pattern = pattern.reshape(ifd.numbers(tags, Code.CFA_SIZE).astype(int))
    side = math.lcm(*pattern.shape)
    if side > cfa.LONGEST_PERIOD or len(set(pattern.flat)) != 3 or page.samplesperpixel != 1:
        raise unsupported_sensor(name, "an unusual colour pattern")
    return cfa.parse(cfa.tiled(pattern[..., None], (side, side))[..., 0])


def _deinterleaved(stored: np.ndarray, tags: Tags) -> np.ndarray:
    """Compressors like each colour in a block of its own; put the rows and columns back in turn."""
    for axis, code in enumerate((Code.ROW_INTERLEAVE, Code.COLUMN_INTERLEAVE)):
        factor = int(ifd.numbers(tags, code, 1)[0])
        if factor > 1:
            stored = stored.take(np.argsort(np.argsort(np.arange(stored.shape[axis]) % factor, kind="stable")), axis)
    return stored


def _linearised(stored: np.ndarray, tags: Tags, corrections: Corrections) -> Levels:
    """The steps of the specification's chapter 5, with each opcode list in its place."""
    codes = Code.OPCODES_1, Code.OPCODES_2, Code.OPCODES_3
    first, second, third = (opcodes.parse(tags[code].data if code in tags else b"") for code in codes)
    top, left, bottom, right = _active_area(tags, (stored.shape[0], stored.shape[1]))
    size, planes, is_float = corrections.header.size, stored.shape[2], stored.dtype.kind == "f"
    white = ifd.numbers(tags, Code.WHITE, 1 if is_float else 2 ** ifd.numbers(tags, Code.BITS, 16)[0] - 1)[:planes]
    if _changes_values(first):
        stored = stored.astype(np.float32)
    corrections.run(first, stored, 1 if is_float else 65535, (top, left))
    data = stored[top:bottom, left:right]
    if Code.LINEARISATION in tags:
        table = tags[Code.LINEARISATION].numbers.astype(np.uint16)
        data = table.take(data.astype(np.uint16), mode="clip")
    black = _black(tags, size, planes)
    limit = float(ifd.numbers(tags, Code.LINEAR_LIMIT, 1)[0])
    limit = limit if LEAST_LINEAR_LIMIT < limit < 1 else 1.0
    # List 3 acts after demosaicking, so a mosaic's samples are not where its point operations expect them.
    early = [opcode for opcode in third if planes == 3 and opcode.kind in opcodes.POINTWISE]
    if _changes_values(second + early) or any(opcode.kind == Kind.BAD_CONSTANT for opcode in second):
        data, black, white = ((data - black) / (white - black.max())).astype(np.float32), np.zeros(1), np.ones(1)
    corrections.run(second + early, data, 1)
    for opcode in third:
        if opcode not in early:
            corrections.collect(opcode, size, cfa.FULL_COLOUR)
    if is_float and white.min() > black.max() and (ceiling := float_ceiling(data, black.max(), white.min())) > 1:
        limit = ceiling
    return to_levels(data, black, white, limit)


def _changes_values(listed: list[Opcode]) -> bool:
    return any(opcode.kind in opcodes.POINTWISE for opcode in listed)


def _black(tags: Tags, size: Size, planes: int) -> np.ndarray:
    rows, columns = map(int, ifd.numbers(tags, Code.BLACK_SIZE, (1, 1)))
    pattern = ifd.numbers(tags, Code.BLACK, 0)
    black = pattern.reshape(1, 1, 1) if pattern.size == 1 else black_image(pattern.reshape(rows, columns, planes), size)
    for code, shape in ((Code.BLACK_PER_ROW, (size[0], 1, 1)), (Code.BLACK_PER_COLUMN, (1, size[1], 1))):
        if ifd.numbers(tags, code).any():
            black = black + tags[code].numbers.reshape(shape).astype(np.float32)
    return black


def _noise(tags: Tags) -> NoiseModel | None:
    """None also for the zeros that some cameras write when they do not know."""
    pairs = ifd.numbers(tags, Code.NOISE_PROFILE)
    if len(pairs) not in (2, 6) or not ((abs(pairs) < 10).all() and (pairs[::2] >= 0).all()):
        return None
    shot, read = pairs[::2], np.maximum(pairs[1::2], 0)
    return NoiseModel.of(shot, read) if (shot + read > 0).all() else None


def _colour(tags: Tags) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The neutral as shot and the daylight matrix, both for the pixels as stored."""
    candidates = []
    for n in range(2):
        matrix = ifd.numbers(tags, Code.MATRIX_1 + n)
        calibration = ifd.numbers(tags, Code.CALIBRATION_1 + n, np.eye(3).ravel())
        balance = ifd.numbers(tags, Code.ANALOG_BALANCE, (1, 1, 1))
        if (matrix.size, calibration.size, balance.size) == (9, 9, 3):
            full = np.diag(balance) @ calibration.reshape(3, 3) @ matrix.reshape(3, 3)
            kelvin = KELVIN.get(int(ifd.numbers(tags, Code.ILLUMINANT_1 + n, 0)[0]), UNKNOWN_KELVIN)
            candidates += [(abs(kelvin - DAYLIGHT_KELVIN), full)] if is_camera_matrix(full) else []
    xyz_to_camera = min(candidates, key=lambda pair: pair[0])[1] if candidates else None
    neutral, xy = ifd.numbers(tags, Code.NEUTRAL), ifd.numbers(tags, Code.WHITE_XY)
    if neutral.size != 3 and xy.size == 2 and xyz_to_camera is not None:
        neutral = xyz_to_camera @ (*xy, 1 - xy.sum())
    usable = neutral.size == 3 and neutral.min() > neutral.max() / MOST_BALANCE > 0
    return neutral / neutral.max() if usable else None, xyz_to_camera
