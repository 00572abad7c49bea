"""Opening one raw file of any kind, with one clear error when that fails."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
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
    with _explained(path, layout):
        return {"dng": dng_read, "bare": bare, "libraw": libraw_read}[_kind(path, layout)].read_header(path)


def read_frame(path: Path, layout: Layout | None = None) -> Frame:
    with _explained(path, layout):
        kind = _kind(path, layout)
        if kind == "bare" and layout:
            return bare.read_frame(path, layout)
        frame = dng_read.read_frame(path) if kind == "dng" else libraw_read.read_frame(path)
    note = "It states its own pattern and levels, so --cfa, --black and --white were not used."
    return replace(frame, notes=(*frame.notes, note)) if layout else frame


def read_peak(path: Path, layout: Layout) -> bare.Peak | None:
    """None for a file that states its own levels."""
    with _explained(path, layout):
        return bare.Peak.of(bare.decode(bare.read_header(path))) if _kind(path, layout) == "bare" else None


def _kind(path: Path, layout: Layout | None) -> str:
    if not path.stat().st_size:
        raise BurstError(f"{path}: the file is empty. Copy it from the card again, or leave it out.")
    with path.open("rb") as file:
        first = ifd.read(file)
    suffix = path.suffix.lower()
    if Code.DNG_VERSION in first:
        return "dng"
    if suffix in DEVELOPED_SUFFIXES:
        raise BurstError(f"{path}: a developed picture. {RAW_NEEDED}")
    if suffix in BARE_SUFFIXES:
        if layout is None:
            raise BurstError(f"{path}: has no raw metadata. If it is a bare mosaic, give --cfa, --black and --white.")
        return "bare"
    return "bare" if layout and libraw_read.headerless_size(path) else "libraw"


@contextmanager
def _explained(path: Path, layout: Layout | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Check its permissions." if isinstance(error, PermissionError) else "Check the name and the drive."
        raise BurstError(f"{path}: cannot be read ({error.strerror or error}). {remedy}") from error
    except (rawpy.LibRawUnsufficientMemoryError, MemoryError) as error:
        raise BurstError(f"{path}: there is no memory left to decode it. Free some, or use fewer threads.") from error
    except (*DAMAGE, struct.error) as error:
        cause = error.args[0].decode(errors="replace") if error.args and isinstance(error.args[0], bytes) else error
        if path.suffix.lower() in (".dng", *BARE_SUFFIXES):
            fault, remedy = "truncated or damaged", "Copy it again, or leave it out."
        elif layout and isinstance(error, rawpy.LibRawError):
            fault, remedy = "has no header that gives its size", bare.AS_TIFF
        else:
            fault = "truncated, or not a supported raw file"
            remedy = "Copy it from the card again. If other programs open it, convert it with Adobe DNG Converter."
        raise BurstError(f"{path}: {fault} ({' '.join(str(cause).split())}). {remedy}") from error
