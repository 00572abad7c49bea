"""Frames with no metadata: arrays in memory, mosaics saved as plain TIFF or PNG, and dumps with no header."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import ArrayLike
from PIL import PngImagePlugin

from burstfuse.core import cfa, limits
from burstfuse.core.arguments import as_numbers
from burstfuse.core.errors import BurstError, wrong_argument
from burstfuse.core.frame import Frame, Header
from burstfuse.files import libraw_read, tiff
from burstfuse.files.find import BARE_SUFFIXES
from burstfuse.files.levels import as_full_colour, black_image, float_ceiling, to_levels

BRIGHTEST_FLOAT = 64  # six stops over white; larger floats are taken for a converter's counts
AS_TIFF = "Save it as a TIFF or PNG, or load it with NumPy and use Burst.from_arrays."


class Peak(NamedTuple):
    """What the samples of a frame say about their white level."""

    top: float
    usual_white: float  # the largest value of an integer type, and 1 for floats
    ceiling: float  # for floats, where they saturate

    @classmethod
    def of(cls, data: np.ndarray) -> "Peak":
        if data.dtype.kind == "f":
            return cls(float(data.max()), 1, float_ceiling(data, 0, 1))
        return cls(float(data.max()), np.iinfo(data.dtype).max, 1)


@dataclass(frozen=True)
class Layout:
    """What a bare frame cannot say about itself."""

    cfa: str | ArrayLike | None  # as for `cfa.parse`, or "mono"; None for three planes
    black: ArrayLike = 0  # one level, or one for each site of the pattern
    white: float | None = None  # by default, see `with_white`
    ceiling: float = 0  # where floats saturate, if that is above `white`
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        wanted = "one black level, or one for each site of the pattern"
        black, sites = as_numbers("black", self.black, wanted), 1 if self.monochrome else self.colours.size
        if black.size not in (1, sites) or not np.isfinite(black).all():
            raise wrong_argument("black", self.black, wanted)
        if self.white is not None:
            as_numbers("white", self.white, "one number: the level of saturation", shape=())

    @property
    def monochrome(self) -> bool:
        return isinstance(self.cfa, str) and self.cfa.lower() == "mono"

    @property
    def colours(self) -> np.ndarray:
        return cfa.FULL_COLOUR if self.monochrome or self.cfa is None else cfa.parse(self.cfa)

    def with_white(self, peaks: Iterable[Peak], *, noise_stated: bool = False) -> "Layout":
        """One white level for all frames: 1 for floats, or the fewest even bits, from 8, that hold the counts.

        Stated noise is relative to white, so then 16-bit counts keep their range unless they saturate at fewer bits.
        """
        top, usual, ceiling = np.max(list(peaks), axis=0).tolist()
        if not math.isfinite(top) or (usual == 1 and top <= BRIGHTEST_FLOAT):
            return replace(self, white=1, ceiling=ceiling if math.isfinite(top) else 0)
        bits = math.ceil(max(top, np.max(self.black) + 1, 255)).bit_length()
        white = 2**bits - 1 if top == 2**bits - 1 else 2 ** (bits + bits % 2) - 1
        if white >= usual > 1:
            return replace(self, white=usual)
        if noise_stated and usual == 65535 and top != white:
            white = usual
        note = f"No white level was given, and the largest value is {top:g}: white is taken as {white:.0f}."
        return replace(self, white=white, notes=(note,))


def to_frame(header: Header, data: np.ndarray, layout: Layout) -> Frame:
    """From (H, W) or (H, W, P) numbers."""
    data, colours = np.atleast_3d(data), layout.colours
    if layout.cfa is None and data.shape[2] != 3:
        raise BurstError(f"{header.name}: has {data.shape[2]} value(s) a pixel, not 3. Give a mosaic's pattern as cfa.")
    if layout.cfa is not None and data.shape[2] != 1:
        remedy = "A developed picture cannot be merged: give the raw mosaics."
        remedy = remedy if header.path else "Give (H, W) mosaics, or cfa=None for (H, W, 3) linear RGB."
        raise BurstError(f"{header.name}: has {data.shape[2]} values a pixel, and a mosaic has one. {remedy}")
    layout = layout.with_white([Peak.of(data)]) if layout.white is None else layout
    black, white = np.asarray(layout.black, float), np.asarray(layout.white, float)
    limit = (layout.ceiling - black.max()) / (white - black.max()) if layout.ceiling > white > black.max() else 1
    try:
        pattern = black.reshape(colours.shape if black.size > 1 else (1, 1, 1))
        levels = to_levels(data, black_image(pattern, header.size), white, limit)
    except ValueError as error:
        remedy = "Check the black and white levels." if np.isfinite(data).all() else "Replace NaN and infinity."
        raise BurstError(f"{header.name}: {error}. {remedy}") from error
    levels = as_full_colour(levels) if layout.monochrome else levels
    return Frame(header, levels, colours, layout.monochrome, notes=layout.notes)


def read_header(path: Path) -> Header:
    if path.suffix.lower() == ".png":
        with PngImagePlugin.PngImageFile(path) as image:
            size = image.height, image.width
        limits.check_frame_size(str(path), size)
    elif path.suffix.lower() in BARE_SUFFIXES:
        with tifffile.TiffFile(path) as file:
            tiff.check_page(str(path), file.pages.first)
            size = file.pages.first.imagelength, file.pages.first.imagewidth
    else:
        size = libraw_read.headerless_size(path) or (0, 0)
        if path.stat().st_size not in (math.prod(size), 2 * math.prod(size)):
            raise BurstError(f"{path}: has no header, so --cfa is not enough to say how its bits are packed. {AS_TIFF}")
    return Header(str(path), size, path)


def read_frame(path: Path, layout: Layout) -> Frame:
    header = read_header(path)
    frame = to_frame(header, decode(header), layout)
    if path.suffix.lower() in BARE_SUFFIXES:
        return frame
    note = f"It has no header: going by its length, it is taken as {header.size[1]} x {header.size[0]} pixels."
    return replace(frame, notes=(*frame.notes, note))


def decode(header: Header) -> np.ndarray:
    """(H, W, P) numbers."""
    assert header.path
    path = header.path
    if path.suffix.lower() == ".png":
        data = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    elif path.suffix.lower() in BARE_SUFFIXES:
        with tifffile.TiffFile(path) as file:
            data = tiff.decode(file.pages.first)
    else:
        data = np.fromfile(path, f"u{path.stat().st_size // math.prod(header.size)}").reshape(*header.size, 1)
        data = min(data, data.byteswap(), key=_roughness)  # the wrong byte order looks like noise
    if data.dtype.kind not in "iuf":
        raise BurstError(f"{path}: holds {data.dtype} values. Save the mosaic as integers or floats.")
    is_grey = data.shape[2] >= 3 and (data[..., 1:3] == data[..., :1]).all()  # but saved as RGB
    return data[..., :1] if is_grey else data


def _roughness(mosaic: np.ndarray) -> float:
    return float(abs(np.diff(mosaic[::2, ::2].astype(np.float32), axis=1)).mean())
