"""Developed pictures: JPEG, and 16-bit PNG and TIFF, each with an sRGB profile."""

import io
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

from burstfuse.core.errors import BurstError
from burstfuse.core.tags import BYTE, SHORT, Tag, Tags
from burstfuse.files import exif, ifd, xmp
from burstfuse.files.ifd import Code
from burstfuse.output.picture import Picture

LONGEST_TAG = 512  # bytes; a JPEG has 64 KB for all of them
LONGEST_XMP = 60_000  # bytes; a JPEG has another 64 KB for it
LONGEST_JPEG_SIDE = 65500
PNG_HEADER = 33  # bytes of the signature and the chunk that must come first


class _Labels(NamedTuple):
    first: Tags
    linked: dict[int, Tags]
    xmp: bytes

    def exif_block(self) -> bytes:
        block = io.BytesIO()
        ifd.begin(block)
        ifd.finish(block, self.first, self.linked)
        return block.getvalue()


def write(path: Path, suffix: str, picture: Picture, own: Tags, *, private: bool) -> None:
    metadata = picture.frame.metadata
    first = {code: tag for code, tag in metadata.image.items() if code in exif.CREDITS} | own
    first[Code.ORIENTATION] = Tag.of(SHORT, 1)
    linked = {code: _short(tags) for code, tags in exif.linked_directories(metadata, private=private).items()}
    packet = xmp.packet(metadata.xmp, private=private, most_bytes=LONGEST_XMP)
    WRITERS[suffix](path, picture, _Labels(_short(first), linked, packet))


def _short(tags: Tags) -> Tags:
    return {code: tag for code, tag in tags.items() if len(tag.data) <= LONGEST_TAG}


def _profile() -> bytes:
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def _jpeg(path: Path, picture: Picture, labels: _Labels) -> None:
    if max(picture.shown_size()) > LONGEST_JPEG_SIDE:
        raise BurstError(f"A JPEG cannot have more than {LONGEST_JPEG_SIDE} pixels a side. Save a TIFF.")
    blocks = {"icc_profile": _profile(), "exif": b"Exif\0\0" + labels.exif_block(), "xmp": labels.xmp}
    encoded = io.BytesIO()  # given a file, Pillow does not notice that a write was cut short
    Image.fromarray(picture.developed()).save(encoded, "JPEG", quality=95, subsampling=0, **blocks)
    path.write_bytes(encoded.getbuffer())


def _png(path: Path, picture: Picture, labels: _Labels) -> None:
    encoded = cv2.imencode(".png", cv2.cvtColor(picture.developed(16), cv2.COLOR_RGB2BGR))[1].ravel().data
    with path.open("wb") as file:
        file.write(encoded[:PNG_HEADER])
        PngImagePlugin.putchunk(file, b"iCCP", b"sRGB\0\0", zlib.compress(_profile()))
        PngImagePlugin.putchunk(file, b"eXIf", labels.exif_block())
        if labels.xmp:
            PngImagePlugin.putchunk(file, b"iTXt", b"XML:com.adobe.xmp" + bytes(5), labels.xmp)
        file.write(encoded[PNG_HEADER:])


def _tiff(path: Path, picture: Picture, labels: _Labels) -> None:
    tifffile.imwrite(
        path, picture.developed(16), photometric="rgb", iccprofile=_profile(), metadata=None, byteorder="<"
    )
    with path.open("rb+") as file:
        first = ifd.read(file) | labels.first | ({Code.XMP: Tag(BYTE, labels.xmp)} if labels.xmp else {})
        file.seek(0, io.SEEK_END)
        ifd.finish(file, first, labels.linked)


WRITERS: dict[str, Callable[[Path, Picture, _Labels], None]] = {
    ".tif": _tiff,
    ".tiff": _tiff,
    ".png": _png,
    ".jpg": _jpeg,
    ".jpeg": _jpeg,
}
