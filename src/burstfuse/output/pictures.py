"""Developed pictures: JPEG, and 16-bit PNG and TIFF, each with an sRGB profile."""

import io
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image, ImageCms

from burstfuse.core.errors import BurstError
from burstfuse.core.tags import SHORT, Tag, Tags
from burstfuse.files import exif, ifd
from burstfuse.files.ifd import Code
from burstfuse.output.picture import Picture

LONGEST_TAG = 512  # bytes; a JPEG has 64 KB for all of them
LONGEST_JPEG_SIDE = 65500


def write(path: Path, suffix: str, picture: Picture, own: Tags, *, private: bool) -> None:
    metadata = picture.frame.metadata
    first = {code: tag for code, tag in metadata.image.items() if code in exif.CREDITS} | own
    first[Code.ORIENTATION] = Tag.of(SHORT, 1)
    linked = {code: _short(tags) for code, tags in exif.linked_directories(metadata, private=private).items()}
    WRITERS[suffix](path, picture, _short(first), linked)


def _short(tags: Tags) -> Tags:
    return {code: tag for code, tag in tags.items() if len(tag.data) <= LONGEST_TAG}


def _profile() -> bytes:
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def _exif_block(first: Tags, linked: dict[int, Tags]) -> bytes:
    block = io.BytesIO()
    ifd.begin(block)
    ifd.finish(block, first, linked)
    return block.getvalue()


def _jpeg(path: Path, picture: Picture, first: Tags, linked: dict[int, Tags]) -> None:
    if max(picture.rgb.shape) > LONGEST_JPEG_SIDE:
        raise BurstError(f"A JPEG cannot have more than {LONGEST_JPEG_SIDE} pixels a side. Save a TIFF.")
    tags = b"Exif\0\0" + _exif_block(first, linked)
    Image.fromarray(picture.developed()).save(
        path, "JPEG", quality=95, subsampling=0, icc_profile=_profile(), exif=tags
    )


def _png(path: Path, picture: Picture, first: Tags, linked: dict[int, Tags]) -> None:
    kinds = [cv2.IMAGE_METADATA_EXIF, cv2.IMAGE_METADATA_ICCP]
    blocks = [np.frombuffer(block, np.uint8) for block in (_exif_block(first, linked), _profile())]
    _, encoded = cv2.imencodeWithMetadata(".png", cv2.cvtColor(picture.developed(16), cv2.COLOR_RGB2BGR), kinds, blocks)
    path.write_bytes(encoded.data)


def _tiff(path: Path, picture: Picture, first: Tags, linked: dict[int, Tags]) -> None:
    tifffile.imwrite(
        path, picture.developed(16), photometric="rgb", iccprofile=_profile(), metadata=None, byteorder="<"
    )
    with path.open("rb+") as file:
        layout = ifd.read(file)
        file.seek(0, io.SEEK_END)
        ifd.finish(file, layout | first, linked)


WRITERS: dict[str, Callable[[Path, Picture, Tags, dict[int, Tags]], None]] = {
    ".tif": _tiff,
    ".tiff": _tiff,
    ".png": _png,
    ".jpg": _jpeg,
    ".jpeg": _jpeg,
}
