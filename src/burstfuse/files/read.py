"""Opening one raw file of any kind, with one clear error when that fails."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rawpy

from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Frame, Header
from burstfuse.files import bare, dng_read, ifd, libraw_read
from burstfuse.files.bare import Layout
from burstfuse.files.find import BARE_SUFFIXES, DEVELOPED_SUFFIXES, RAW_NEEDED
from burstfuse.files.ifd import Code

# What the decoders raise on a damaged file.
DAMAGE = (rawpy.LibRawError, ValueError, RuntimeError, LookupError, TypeError, ArithmeticError, SyntaxError)


def read_header(path: Path, layout: Layout | None = None) -> Header:
    with _explained(path):
        return {"dng": dng_read, "bare": bare, "libraw": libraw_read}[_kind(path, layout)].read_header(path)


def read_frame(path: Path, layout: Layout | None = None) -> Frame:
    with _explained(path):
        kind = _kind(path, layout)
        if kind == "bare" and layout:
            return bare.read_frame(path, layout)
        return dng_read.read_frame(path) if kind == "dng" else libraw_read.read_frame(path)


def _kind(path: Path, layout: Layout | None) -> str:
    if not path.stat().st_size:
        raise BurstError(f"{path}: the file is empty. Copy it from the card again, or leave it out.")
    with path.open("rb") as file:
        first = ifd.read(file)
    suffix = path.suffix.lower()
    if Code.DNG_VERSION in first and suffix != ".gpr":
        return "dng"
    if suffix in DEVELOPED_SUFFIXES:
        raise BurstError(f"{path}: a developed picture. {RAW_NEEDED}")
    if suffix in BARE_SUFFIXES:
        if layout is None:
            raise BurstError(f"{path}: has no raw metadata. If it is a bare mosaic, give --cfa, --black and --white.")
        return "bare"
    return "libraw"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BurstError(f"{path}: cannot be read ({error.strerror or error}). Check the name and the file.") from error
    except (*DAMAGE, struct.error) as error:
        cause = error.args[0].decode(errors="replace") if error.args and isinstance(error.args[0], bytes) else error
        raise BurstError(
            f"{path}: truncated, damaged or not a supported raw file ({' '.join(str(cause).split())}). "
            "Copy it from the card again, convert it to DNG, or leave it out."
        ) from error
