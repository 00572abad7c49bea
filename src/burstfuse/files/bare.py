"""Frames with no metadata: arrays in memory, and mosaics saved as plain TIFF or PNG."""

from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import ArrayLike
from PIL import PngImagePlugin

from burstfuse.core import cfa, limits
from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Frame, Header
from burstfuse.files import tiff
from burstfuse.files.levels import as_full_colour, black_image, to_levels


@dataclass(frozen=True)
class Layout:
    """What a bare frame cannot say about itself."""

    cfa: str | ArrayLike | None  # as for `cfa.parse`, or "mono"; None for three planes
    black: ArrayLike = 0  # one level, or one for each site of the pattern
    white: float | None = None  # by default the data type's largest value, or 1 for floats


def to_frame(header: Header, data: np.ndarray, layout: Layout) -> Frame:
    """From (H, W) or (H, W, P) numbers."""
    data = np.atleast_3d(data)
    monochrome = isinstance(layout.cfa, str) and layout.cfa.lower() == "mono"
    if data.shape[2] != (3 if layout.cfa is None else 1) or data.dtype.kind not in "iuf":
        raise BurstError(
            f"{header.name}: holds {data.shape[2]} {data.dtype} value(s) a pixel. A mosaic has one number a pixel and "
            "needs its colour pattern; a developed picture cannot be merged."
        )
    colours = cfa.FULL_COLOUR if monochrome or layout.cfa is None else cfa.parse(layout.cfa)
    white = layout.white if layout.white is not None else 1 if data.dtype.kind == "f" else np.iinfo(data.dtype).max
    black = np.asarray(layout.black, float)
    if black.size not in (1, colours.size):
        raise BurstError(f"{header.name}: {black.size} black levels. Give one, or one for each site of the pattern.")
    try:
        pattern = black.reshape(colours.shape if black.size > 1 else (1, 1, 1))
        levels = to_levels(data, black_image(pattern, header.size), white)
    except ValueError as error:
        raise BurstError(f"{header.name}: {error}. Check the data and the black and white levels.") from error
    return Frame(header, as_full_colour(levels) if monochrome else levels, colours, monochrome)


def read_header(path: Path) -> Header:
    if path.suffix.lower() == ".png":
        with PngImagePlugin.PngImageFile(path) as image:
            size = image.height, image.width
        limits.check_frame_size(str(path), size)
    else:
        with tifffile.TiffFile(path) as file:
            tiff.check_page(str(path), file.pages.first)
            size = file.pages.first.imagelength, file.pages.first.imagewidth
    return Header(str(path), size, path)


def read_frame(path: Path, layout: Layout) -> Frame:
    header = read_header(path)
    if path.suffix.lower() == ".png":
        data = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    else:
        with tifffile.TiffFile(path) as file:
            data = tiff.decode(file.pages.first)
    if data.shape[2] >= 3 and (data[..., 1:3] == data[..., :1]).all():  # a grey picture that was saved as RGB
        data = data[..., :1]
    return to_frame(header, data, layout)
