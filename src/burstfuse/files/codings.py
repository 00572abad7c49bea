"""Telling a maker's raw in a coding that LibRaw lacks from one that is damaged."""

from pathlib import Path
from typing import BinaryIO

from burstfuse.core.errors import unsupported_coding
from burstfuse.core.tags import Tags
from burstfuse.files import exif, ifd
from burstfuse.files.ifd import Code

NIKON_COMPRESSION = 34713
JPEG_XS = b"\xff\x10\xff\x50"  # the markers that begin a High Efficiency raw
MOST_DIRECTORIES = 16  # cameras write up to six


def refuse_known(path: Path) -> None:
    """Before LibRaw sees the file, which takes this for Nikon's older coding if it does not know the camera."""
    with path.open("rb") as file:
        picture = _largest_picture(file)
        if ifd.numbers(picture, Code.COMPRESSION, 0)[0] == NIKON_COMPRESSION:
            file.seek([*ifd.links(picture, Code.STRIP_OFFSETS), 0][0])
            if file.read(len(JPEG_XS)) == JPEG_XS:
                raise unsupported_coding(str(path), "Nikon's High Efficiency compression")


def refuse_if_intact(path: Path) -> None:
    """For a file that LibRaw does not support: refuse it as such, if it names its camera and all its data are there."""
    with path.open("rb") as file:
        camera, picture = exif.camera_name(ifd.read(file)), _largest_picture(file)
    pairs = (Code.STRIP_OFFSETS, Code.STRIP_BYTES), (Code.TILE_OFFSETS, Code.TILE_BYTES)
    ends = [sum(part) for pair in pairs for part in zip(*(ifd.numbers(picture, code) for code in pair), strict=False)]
    is_preview = ifd.numbers(picture, Code.SUBFILE_TYPE, 0)[0] != 0
    if camera and ends and max(ends) <= path.stat().st_size and not is_preview:
        compression = ifd.numbers(picture, Code.COMPRESSION, 1)[0]
        raise unsupported_coding(str(path), f"a coding of the {camera} (TIFF compression {compression:.0f})")


def _largest_picture(file: BinaryIO) -> Tags:
    """Of several as wide, the one that is no preview."""
    first = ifd.read(file)
    pictures = [first, *(ifd.read(file, offset) for offset in ifd.links(first, Code.SUB_IFDS)[:MOST_DIRECTORIES])]
    return max(pictures, key=lambda p: (ifd.numbers(p, Code.WIDTH, 0)[0], -ifd.numbers(p, Code.SUBFILE_TYPE, 0)[0]))
