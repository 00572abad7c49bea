"""From what users type (files, folders, patterns) to the raw files that they mean."""

import glob
import html
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from burstfuse.core.errors import BurstError
from burstfuse.core.tags import ASCII, Tag, Tags
from burstfuse.files import ifd
from burstfuse.files.ifd import Code

RAW_SUFFIXES = {
    ".3fr", ".ari", ".arq", ".arw", ".bay", ".bmq", ".cap", ".cine", ".cr2", ".cr3", ".crw", ".cs1", ".dc2", ".dcr",
    ".dcs", ".dng", ".drf", ".erf", ".fff", ".gpr", ".ia", ".iiq", ".k25", ".kc2", ".kdc", ".mdc", ".mef", ".mos",
    ".mrw", ".nef", ".nefx", ".nrw", ".orf", ".ori", ".pef", ".pxn", ".qtk", ".raf", ".raw", ".rdc", ".rw2", ".rwl",
    ".sr2", ".srf", ".srw", ".sti", ".x3f",
}  # fmt: skip
BARE_SUFFIXES = {".tif", ".tiff", ".png"}
DEVELOPED_SUFFIXES = {".jpg", ".jpeg", ".heic", ".heif", ".hif", ".avif", ".exr", ".webp", ".jxl"}
SIDECAR_SUFFIXES = {".xmp", ".pp3", ".dop", ".thm", ".aae", ".wav", ".arp", ".on1", ".html"}
SOFTWARE = "burstfuse"
RAW_NEEDED = (
    "Raw files are needed, because the merge works on the sensor's own samples, which a JPEG no longer has. "
    "Set the camera to RAW or RAW+JPEG."
)

TAGS_WITHIN = 1 << 17  # bytes: a JPEG's or PNG's EXIF block has 64 KB at most, and only a profile comes before it

EXR_MAGIC, HTML_MAGIC = b"v/1\x01", b"<!doctype html>"
EXR_ATTRIBUTES = {Code.SOFTWARE: "software", Code.DESCRIPTION: "comments", Code.COPYRIGHT: "owner"}

PathLike = str | os.PathLike[str]


def as_path(value: object) -> Path:
    """What a caller gave as a path, with `~` expanded where there is such a home folder."""
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(text, str):
        raise BurstError(f"A value of type {type(value).__name__} is not a path. Give a str or a pathlib.Path.")
    if not text or "\0" in text:
        raise BurstError(f"{text!r} is not a path. Name a file or a folder.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises on a file named "~a.dng")


def find_frames(inputs: PathLike | Iterable[PathLike], *, bare: bool = False) -> list[Path]:
    """Named files keep their order; a folder's or a pattern's come in natural order.

    `bare` also takes TIFF and PNG files from folders.
    """
    entries = list(inputs) if np.iterable(inputs) and not isinstance(inputs, str | bytes) else [inputs]
    if any(isinstance(entry, np.ndarray) for entry in entries):
        raise BurstError("The frames are arrays, not paths. Make a burst of them with Burst.from_arrays.")
    paths = list(map(as_path, entries))
    if not paths:
        raise BurstError("No frames were given. Name the raw files of a burst, or their folder.")
    found = []
    for path in paths:
        if os.path.isdir(path):
            found += frames_among(_listing(path), path, bare=bare)
        elif os.path.lexists(path):
            found.append(path)
        elif matches := glob.glob(str(path)) or glob.glob(
            str(path).replace("[", "[[]")
        ):  # Windows shells do not expand
            found += frames_among(map(Path, matches), path, bare=bare)
        else:
            raise BurstError(f"{path}: no such file or folder. Check the name.")
    # A shell's `*` also brings in the camera's JPEGs, sidecars and earlier results.
    originals = [path for path in found if _is_frame(path, bare)]
    stems = {_stem(path) for path in originals}
    return [path for path in found if not originals or not _is_companion(path, stems)]


def frames_among(paths: Iterable[Path], source: Path, *, bare: bool = False) -> list[Path]:
    """In natural order. If there are none, the refusal names `source` and says what is there instead."""
    paths = sorted(paths, key=lambda path: (natural_order(path), str(path)))
    frames = [path for path in paths if _is_frame(path, bare)]
    if frames:
        raws = [path for path in frames if path.suffix.lower() in RAW_SUFFIXES]
        return frames if bare and not raws else raws
    suffixes = {path.suffix.lower() for path in paths}
    if suffixes & BARE_SUFFIXES and not bare:
        raise BurstError(
            f"{source}: no raw files. If its TIFFs or PNGs are bare mosaics, give --cfa, --black and --white."
        )
    if suffixes & DEVELOPED_SUFFIXES:
        raise BurstError(f"{source}: only developed pictures. {RAW_NEEDED}")
    if any(path.is_dir() for path in paths):
        raise BurstError(f"{source}: no raw files. Name the sub-folder that holds the burst, or use `burstfuse batch`.")
    raise BurstError(f"{source}: no raw files. Name a folder that holds the camera's own files.")


def natural_order(path: Path) -> list[tuple[str, int]]:
    """2 before 10."""
    return [(text.casefold(), int(number or -1)) for text, number in re.findall(r"(\D*)(\d*)", str(path))]


def own_tags(path: Path) -> tuple[Tags, Tags]:
    """IFD0 and EXIF of a file that burstfuse wrote; empty for any other file."""
    if not os.path.isfile(path):
        return {}, {}  # opening a pipe would wait for ever
    try:
        with path.open("rb") as file:
            start = file.read(TAGS_WITHIN)
            if start.startswith((EXR_MAGIC, HTML_MAGIC)):
                first = _exr_tags(start) if start.startswith(EXR_MAGIC) else _page_tags(start)
                return first if ifd.text(first, Code.SOFTWARE).startswith(SOFTWARE) else {}, {}
            # A JPEG or PNG holds its tags as a small TIFF near its start.
            tiff = file if start[:2] in (b"II", b"MM") else io.BytesIO(start[start.find(ifd.MAGIC) :])
            if ifd.text(first := ifd.read(tiff), Code.SOFTWARE).startswith(SOFTWARE):
                return first, ifd.read_linked(tiff, first, Code.EXIF)
    except OSError:
        pass  # reading it as a frame will say why
    return {}, {}


def own_description(path: Path) -> str:
    """The description in a file that burstfuse wrote; empty for any other file."""
    return ifd.text(own_tags(path)[0], Code.DESCRIPTION)


def _exr_tags(header: bytes) -> Tags:
    """An attribute is its name, its type, its length and its value."""
    values = {code: header.partition(name.encode() + b"\0string\0")[2] for code, name in EXR_ATTRIBUTES.items()}
    return {code: Tag(ASCII, rest[4 : 4 + int.from_bytes(rest[:4], "little")]) for code, rest in values.items()}


def _page_tags(head: bytes) -> Tags:
    names = {Code.SOFTWARE: "generator", Code.DESCRIPTION: "description"}
    return {code: Tag.of_text(page_field(head, name)) for code, name in names.items()}


def page_field(head: bytes, name: str) -> str:
    """From the start of a page that burstfuse wrote; empty if it has no such <meta>."""
    value = head.partition(f'<meta name="{name}" content="'.encode())[2].partition(b'"')[0]
    return html.unescape(value.decode(errors="replace"))


def _listing(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError as error:
        raise BurstError(f"{folder}: cannot be listed ({error.strerror}). Check its permissions.") from error


def _is_frame(path: Path, bare: bool) -> bool:
    wanted = path.suffix.lower() in (RAW_SUFFIXES | BARE_SUFFIXES if bare else RAW_SUFFIXES)
    return wanted and not path.name.startswith(".") and path.is_file() and not own_description(path)


def _stem(path: Path) -> str:
    return path.name.partition(".")[0].casefold().removesuffix("_merged")


def _is_companion(path: Path, stems: set[str]) -> bool:
    suffix = path.suffix.lower()
    paired = suffix in DEVELOPED_SUFFIXES and _stem(path) in stems
    return paired or suffix in SIDECAR_SUFFIXES or path.name.startswith("._") or bool(own_description(path))
