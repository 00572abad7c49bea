"""The picture that the camera put into a raw file."""

import io
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import rawpy
import tifffile
from PIL import Image

from burstfuse.core.colour import SRGB_TO_XYZ, srgb_decode
from burstfuse.core.errors import BurstError
from burstfuse.files import tiff
from burstfuse.files.ifd import Code
from burstfuse.files.read import DAMAGE

LEAST_PIXELS = 160 * 120  # RawTherapee takes no tone curve from less
MOST_PIXELS = 70_000_000
READ_SIDE = 256  # pixels that are enough for the statistics
REDUCED, RGB, YCBCR = 1, 2, 6


def preview_luminance(path: Path | None) -> np.ndarray | None:
    """A small (rows, columns) picture, linear from 0 to 1. None if the file has no preview that can be read."""
    picture = read_preview(path, READ_SIDE)
    return None if picture is None else srgb_decode(picture / 255) @ SRGB_TO_XYZ[1]


def read_preview(path: Path | None, longest: int) -> np.ndarray | None:
    """(rows, columns, 3) uint8 sRGB in the sensor's orientation, reduced to the `longest` side."""
    if path is None:
        return None
    with suppress(*DAMAGE, BurstError, OSError, struct.error, Image.DecompressionBombError):
        if (image := _in_dng(path) if path.suffix.lower() == ".dng" else _in_maker_s_raw(path)) is not None:
            image.thumbnail((longest, longest))
            return np.asarray(image.convert("RGB"))
    return None


def _in_dng(path: Path) -> Image.Image | None:
    """The smallest that will do."""
    with tifffile.TiffFile(path) as file:
        if Code.DNG_VERSION not in file.pages.first.tags:
            return None
        pages = [page.aspage() for page in (file.pages.first, *(file.pages.first.pages or []))]
        for page in sorted(pages, key=lambda page: page.size):
            shown = page.subfiletype == REDUCED and page.photometric in (RGB, YCBCR) and page.bitspersample == 8
            if shown and LEAST_PIXELS <= page.imagelength * page.imagewidth <= MOST_PIXELS:
                tiff.check_page(str(path), page)
                return Image.fromarray(page.asarray())
    return None


def _in_maker_s_raw(path: Path) -> Image.Image | None:
    with path.open("rb") as file, rawpy.imread(file) as raw:
        data = raw.extract_thumb().data
    image = Image.open(io.BytesIO(data)) if isinstance(data, bytes) else Image.fromarray(data)
    return image if LEAST_PIXELS <= image.height * image.width <= MOST_PIXELS else None
