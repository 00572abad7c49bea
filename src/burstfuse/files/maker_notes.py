"""The two things that are taken from the makers' private tags: the lens's name, and a hint of a multiple exposure."""

import io
from dataclasses import dataclass
from typing import BinaryIO

from burstfuse.core.tags import Tags
from burstfuse.files import ifd
from burstfuse.files.ifd import Code

MOST_BYTES = 1 << 20  # of a note that is read on its own; what lies beyond is a preview
CANON_LENS, PANASONIC_LENS, NIKON_LENS, OLYMPUS_EQUIPMENT, OLYMPUS_LENS = 0x95, 0x51, 0x84, 0x2010, 0x203
CANON_MULTIPLE, NIKON_MULTIPLE, PENTAX_SETTINGS = 0x4021, 0xB0, 0x205


@dataclass(frozen=True)
class MakerNote:
    lens: str = ""
    multiple_exposure: bool = False  # the camera may have combined several shots in this raw


def read(file: BinaryIO, first: Tags) -> MakerNote:
    """From a TIFF-like file whose IFD0 is `first`. Each maker has a header of its own, and its own base for offsets."""
    exif = ifd.read_linked(file, first, Code.EXIF, locate=Code.MAKER_NOTE)
    if Code.MAKER_NOTE not in exif:
        return MakerNote()
    start = file.seek(ifd.links(exif, Code.MAKER_NOTE)[0])
    note = file.read(MOST_BYTES)
    if note.startswith(b"Nikon\0"):
        return _nikon(ifd.read(io.BytesIO(note[10:])))
    if note.startswith(b"Panasonic\0"):
        return MakerNote(ifd.text(ifd.read(file, start + 12), PANASONIC_LENS))
    if note.startswith((b"OLYMPUS\0", b"OM SYSTEM\0")):
        header = 12 if note.startswith(b"OLYMPUS") else 16  # it ends with the byte order and a version
        own = io.BytesIO(note[header - 4 : header - 2] + note[2:])
        return MakerNote(ifd.text(ifd.read_linked(own, ifd.read(own, header), OLYMPUS_EQUIPMENT), OLYMPUS_LENS))
    if note.startswith(b"AOC\0"):
        return _pentax(ifd.read(file, start + 6))
    if note.startswith(b"PENTAX \0"):
        return _pentax(ifd.read(io.BytesIO(note[8:10] + note[2:]), 10))
    return canon(ifd.read(file, start)) if ifd.text(first, Code.MAKE) == "Canon" else MakerNote()


def canon(tags: Tags) -> MakerNote:
    return MakerNote(ifd.text(tags, CANON_LENS), any(_bytes(tags, CANON_MULTIPLE)[4:8]))


def _nikon(tags: Tags) -> MakerNote:
    """An F-mount lens has no name in the file, only its focal lengths and apertures."""
    numbers, lens = ifd.numbers(tags, NIKON_LENS).tolist(), ""
    if len(numbers) == 4 and min(numbers) > 0:
        lengths, apertures = ("-".join(dict.fromkeys(f"{n:g}" for n in pair)) for pair in (numbers[:2], numbers[2:]))
        lens = f"{lengths}mm f/{apertures}"
    return MakerNote(lens, any(_bytes(tags, NIKON_MULTIPLE)[4:8]))


def _pentax(tags: Tags) -> MakerNote:
    return MakerNote("", any(flags & 1 for flags in _bytes(tags, PENTAX_SETTINGS)[10:11]))


def _bytes(tags: Tags, code: int) -> bytes:
    return tags[code].data if code in tags else b""
