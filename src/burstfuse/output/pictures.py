"""Developed pictures: JPEG and 16-bit PNG and TIFF in sRGB, and linear floats in TIFF and OpenEXR."""

import io
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

from burstfuse.core.errors import BurstError
from burstfuse.core.extras import require
from burstfuse.core.tags import BYTE, SHORT, Tag, Tags
from burstfuse.files import exif, ifd, xmp
from burstfuse.files.find import EXR_ATTRIBUTES
from burstfuse.files.ifd import Code
from burstfuse.output.development import Development
from burstfuse.output.picture import Picture

LONGEST_TAG = 512  # bytes; a JPEG has 64 KB for all of them
LONGEST_XMP = 60_000  # bytes; a JPEG has another 64 KB for it
LONGEST_JPEG_SIDE = 65500
PRIMARIES, D65 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06), (0.3127, 0.329)  # sRGB's, in CIE xy
LARGEST_TIFF = 2**32 - 2**25  # bytes of pixels, leaving room for the tags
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


def check_format(path: Path, development: Development) -> None:
    suffix = path.suffix.lower()
    if suffix == ".exr":
        require("exr", f"{path}: this format")
    if development.look == "linear" and WRITERS.get(suffix) in (_jpeg, _png):
        raise BurstError(f"{path}: cannot hold the floats of the look linear. Write a .tif or an .exr.")


def write(path: Path, suffix: str, picture: Picture, development: Development, own: Tags, *, private: bool) -> None:
    metadata = picture.frame.metadata
    first = {code: tag for code, tag in metadata.image.items() if code in exif.CREDITS} | own
    first[Code.ORIENTATION] = Tag.of(SHORT, 1)
    linked = {code: _short(tags) for code, tags in exif.linked_directories(metadata, private=private).items()}
    packet = xmp.packet(metadata.xmp, private=private, most_bytes=LONGEST_XMP)
    WRITERS[suffix](path, picture, development, _Labels(_short(first), linked, packet))


def _short(tags: Tags) -> Tags:
    return {code: tag for code, tag in tags.items() if len(tag.data) <= LONGEST_TAG}


def _profile() -> bytes:
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def _jpeg(path: Path, picture: Picture, development: Development, labels: _Labels) -> None:
    if max(picture.shown_size(development.size)) > LONGEST_JPEG_SIDE:
        raise BurstError(f"A JPEG cannot have more than {LONGEST_JPEG_SIDE} pixels a side. Save a TIFF.")
    blocks = {"icc_profile": _profile(), "exif": b"Exif\0\0" + labels.exif_block(), "xmp": labels.xmp}
    encoded = io.BytesIO()  # given a file, Pillow does not notice that a write was cut short
    image = Image.fromarray(picture.developed(8, development))
    image.save(encoded, "JPEG", quality=int(development.quality), subsampling=0, **blocks)
    path.write_bytes(encoded.getbuffer())


def _png(path: Path, picture: Picture, development: Development, labels: _Labels) -> None:
    encoded = cv2.imencode(".png", cv2.cvtColor(picture.developed(16, development), cv2.COLOR_RGB2BGR))[1].ravel().data
    with path.open("wb") as file:
        file.write(encoded[:PNG_HEADER])
        PngImagePlugin.putchunk(file, b"iCCP", b"sRGB\0\0", zlib.compress(_profile()))
        PngImagePlugin.putchunk(file, b"eXIf", labels.exif_block())
        if labels.xmp:
            PngImagePlugin.putchunk(file, b"iTXt", b"XML:com.adobe.xmp" + bytes(5), labels.xmp)
        file.write(encoded[PNG_HEADER:])


def _tiff(path: Path, picture: Picture, development: Development, labels: _Labels) -> None:
    pixels, profile = picture.developed(16, development), _profile()
    if pixels.nbytes > LARGEST_TIFF:
        raise BurstError("A TIFF cannot hold more than 4 GB. Save an .exr, or lower the size.")
    if development.look == "linear":
        profile = imagecodecs.cms_profile("rgb", whitepoint=D65, primaries=PRIMARIES, gamma=1.0)
    tifffile.imwrite(path, pixels, photometric="rgb", iccprofile=profile, metadata=None, byteorder="<", bigtiff=False)
    with path.open("rb+") as file:
        first = ifd.read(file) | labels.first | ({Code.XMP: Tag(BYTE, labels.xmp)} if labels.xmp else {})
        file.seek(0, io.SEEK_END)
        ifd.finish(file, first, labels.linked)


def _exr(path: Path, picture: Picture, development: Development, labels: _Labels) -> None:
    """Half floats, as compositors use them. Of the tags, only the credits have a place here."""
    import OpenEXR

    most = np.finfo(np.float16).max
    pixels = picture.developed(16, replace(development, look="linear")).clip(-most, most).astype(np.float16)
    header = {name: labels.first[code].text for code, name in EXR_ATTRIBUTES.items() if code in labels.first}
    layout = {"compression": OpenEXR.ZIP_COMPRESSION, "chromaticities": (*PRIMARIES, *D65)}
    encoded = io.BytesIO()  # so that a full disk is an OSError
    OpenEXR.File(header | layout, {"RGB": pixels}).write(encoded)
    path.write_bytes(encoded.getbuffer())


WRITERS: dict[str, Callable[[Path, Picture, Development, _Labels], None]] = {
    ".exr": _exr,
    ".tif": _tiff,
    ".tiff": _tiff,
    ".png": _png,
    ".jpg": _jpeg,
    ".jpeg": _jpeg,
}
