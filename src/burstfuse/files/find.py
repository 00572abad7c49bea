"""From what users type (files, folders, patterns) to the raw files that they mean."""

import glob
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

from burstfuse.core.errors import BurstError
from burstfuse.files import ifd
from burstfuse.files.ifd import Code

RAW_SUFFIXES = {
    f".{suffix}"
    for suffix in [
        "3fr",
        "arw",
        "bay",
        "cr2",
        "cr3",
        "crw",
        "dcr",
        "dng",
        "erf",
        "fff",
        "gpr",
        "iiq",
        "k25",
        "kdc",
        "mdc",
        "mef",
        "mos",
        "mrw",
        "nef",
        "nrw",
        "orf",
        "ori",
        "pef",
        "raf",
        "raw",
        "rw2",
        "rwl",
        "sr2",
        "srf",
        "srw",
        "sti",
        "x3f",
    ]
}
BARE_SUFFIXES = {".tif", ".tiff", ".png"}
DEVELOPED_SUFFIXES = {".jpg", ".jpeg", ".heic", ".heif", ".hif", ".avif", ".webp", ".jxl"}
SIDECAR_SUFFIXES = {".xmp", ".pp3", ".dop", ".thm", ".aae", ".wav", ".arp", ".on1", ".html"}
SOFTWARE = "burstfuse"
RAW_NEEDED = (
    "Raw files are needed, because the merge works on the sensor's own samples, which a JPEG no longer has. "
    "Set the camera to RAW or RAW+JPEG."
)

PathLike = str | os.PathLike[str]


def find_frames(inputs: PathLike | Iterable[PathLike], *, bare: bool = False) -> list[Path]:
    """Named files keep their order; a folder's or a pattern's come in natural order.

    `bare` also takes TIFF and PNG files from folders.
    """
    paths = [Path(entry).expanduser() for entry in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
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
    paths = sorted(paths, key=natural_order)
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
    raise BurstError(f"{source}: no raw files. Name the folder that holds the burst, or use `burstfuse batch`.")


def natural_order(path: Path) -> list[tuple[str, int]]:
    """2 before 10."""
    return [(text.casefold(), int(number or -1)) for text, number in re.findall(r"(\D*)(\d*)", str(path))]


def own_description(path: Path) -> str:
    """The description in a file that burstfuse wrote; empty for any other file."""
    try:
        with path.open("rb") as file:
            start = file.read(1 << 16)
            # A JPEG or PNG holds its tags as a small TIFF near its start.
            tags = ifd.read(file) or ifd.read(io.BytesIO(start[start.find(ifd.MAGIC) :]))
    except OSError:
        return ""  # reading it as a frame will say why
    return ifd.text(tags, Code.DESCRIPTION) if ifd.text(tags, Code.SOFTWARE).startswith(SOFTWARE) else ""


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
