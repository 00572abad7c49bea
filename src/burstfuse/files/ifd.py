"""TIFF directories, tag for tag.

tifffile decodes the pixels, but it neither keeps the types of EXIF and GPS tags nor writes those directories,
and a DNG's tags must come out exactly as they went in.
"""

import io
import struct
from enum import IntEnum
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from burstfuse.core.tags import DIRECTORY, ELEMENTS, LONG, Tag, Tags, field_width

MOST_BYTES = 64 << 20  # of values in one directory
MAGIC = b"II*\0"


class Code(IntEnum):
    """The tags that are read or written by name."""

    SUBFILE_TYPE, WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC = 254, 256, 257, 258, 259, 262
    DESCRIPTION, MAKE, MODEL, STRIP_OFFSETS, ORIENTATION, SAMPLES = 270, 271, 272, 273, 274, 277
    ROWS_PER_STRIP, STRIP_BYTES, PLANAR, SOFTWARE, DATE, ARTIST = 278, 279, 284, 305, 306, 315
    TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_BYTES, SUB_IFDS, SAMPLE_FORMAT = 322, 323, 324, 325, 330, 339
    CFA_SIZE, CFA_PATTERN, COPYRIGHT, EXPOSURE_TIME, F_NUMBER = 33421, 33422, 33432, 33434, 33437
    EXIF, GPS, ISO, EXIF_VERSION, TIME_TAKEN, FOCAL_LENGTH = 34665, 34853, 34855, 36864, 36867, 37386
    SUBSECOND_TAKEN, DNG_VERSION, BACKWARD_VERSION, UNIQUE_MODEL = 37521, 50706, 50707, 50708
    PLANE_COLOURS, CFA_LAYOUT, LINEARISATION, BLACK_SIZE, BLACK = 50710, 50711, 50712, 50713, 50714
    BLACK_PER_COLUMN, BLACK_PER_ROW, WHITE, DEFAULT_SCALE, CROP_ORIGIN = 50715, 50716, 50717, 50718, 50719
    CROP_SIZE, MATRIX_1, MATRIX_2, CALIBRATION_1, CALIBRATION_2 = 50720, 50721, 50722, 50723, 50724
    ANALOG_BALANCE, NEUTRAL, WHITE_XY, BASELINE_EXPOSURE, LINEAR_LIMIT = 50727, 50728, 50729, 50730, 50734
    ILLUMINANT_1, ILLUMINANT_2, ACTIVE_AREA, NOISE_REDUCED, ROW_INTERLEAVE = 50778, 50779, 50829, 50935, 50975
    XMP, MAKER_NOTE, BODY_SERIAL, LENS_RANGE, LENS_MODEL, CAMERA_SERIAL = 700, 37500, 42033, 42034, 42036, 50735
    EXPOSURE_BIAS, FOCAL_LENGTH_35, DNG_LENS_RANGE, PREVIEW_COLOUR_SPACE = 37380, 41989, 50736, 50970
    YCBCR_COEFFICIENTS, YCBCR_SUBSAMPLING, YCBCR_POSITIONING, YCBCR_RANGE = 529, 530, 531, 532
    USER_CROP, GAIN_TABLE, GAIN_TABLE_2 = 51125, 52525, 52544
    OPCODES_1, OPCODES_2, OPCODES_3, NOISE_PROFILE, COLUMN_INTERLEAVE = 51008, 51009, 51022, 51041, 52547


def numbers(tags: Tags, code: int, default: ArrayLike = ()) -> np.ndarray:
    return tags[code].numbers if code in tags and tags[code].data else np.array(default, float, ndmin=1)


def text(tags: Tags, code: int) -> str:
    return tags[code].text if code in tags else ""


def read(file: BinaryIO, offset: int | None = None, *, locate: int | None = None) -> Tags:
    """The directory at `offset`, or the first. Entries that cannot be read are left out.

    The tag `locate` is given as the offset of its value.
    """
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(8)
    if len(start) < 8 or start[:2] not in (b"II", b"MM"):
        return {}
    order = "<" if start[:2] == b"II" else ">"
    offset = struct.unpack(order + "I", start[4:])[0] if offset is None else offset
    if not 8 <= offset <= size - 2:
        return {}
    file.seek(offset)
    entries = file.read(12 * struct.unpack(order + "H", file.read(2))[0])
    tags, budget = {}, MOST_BYTES
    for code, kind, count, inline in struct.iter_unpack(order + "HHI4s", entries[: len(entries) // 12 * 12]):
        if kind not in ELEMENTS or (length := count * field_width(kind)) > min(budget, size):
            continue
        budget -= length
        file.seek(struct.unpack(order + "I", inline)[0])
        if code == locate:
            tags[code] = Tag.of(LONG, file.tell())
            continue
        data = inline[:length] if length <= 4 else file.read(length)
        if len(data) == length:
            tags[code] = Tag(kind, np.frombuffer(data, order + ELEMENTS[kind]).astype("<" + ELEMENTS[kind]).tobytes())
    return tags


def links(tags: Tags, code: int) -> list[int]:
    """The offsets of the directories that the tag `code` points to."""
    return tags[code].numbers.astype(int).tolist() if code in tags and tags[code].kind in (LONG, DIRECTORY) else []


def read_linked(file: BinaryIO, tags: Tags, code: int, *, locate: int | None = None) -> Tags:
    """The directory that the tag `code` points to."""
    offsets = links(tags, code)
    return read(file, offsets[0], locate=locate) if offsets else {}


def append(file: BinaryIO, tags: Tags) -> Tag:
    """Write a directory at the end of `file`, and return a tag that points to it."""
    file.write(b"\0" * (file.tell() % 2))
    offset = file.tell()
    entries, values = [], bytearray()
    for code, tag in sorted(tags.items()):
        inline = tag.data
        if len(inline) > 4:
            inline = struct.pack("<I", offset + 6 + 12 * len(tags) + len(values))
            values += tag.data + b"\0" * (len(tag.data) % 2)
        entries.append(struct.pack("<HHI4s", code, tag.kind, tag.length, inline))
    file.write(struct.pack("<H", len(tags)) + b"".join(entries) + bytes(4) + values)
    return Tag.of(LONG, offset)


def begin(file: BinaryIO) -> None:
    file.write(MAGIC + bytes(4))


def finish(file: BinaryIO, first: Tags, linked: dict[int, Tags]) -> None:
    """Write the `linked` directories that are not empty, then the first directory, which points to them."""
    pointer = append(file, first | {code: append(file, tags) for code, tags in linked.items() if tags})
    file.seek(len(MAGIC))
    file.write(pointer.data)
