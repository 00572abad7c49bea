"""Which tags pass from a raw file to an output, and what they say about the shot."""

import io
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

from burstfuse.core.frame import Header, Metadata, Settings
from burstfuse.core.tags import RATIONAL, SHORT, UNDEFINED, Tag, Tags
from burstfuse.files import ifd, maker_notes, xmp
from burstfuse.files.ifd import Code
from burstfuse.files.maker_notes import MakerNote

CREDITS: set[int] = {Code.MAKE, Code.MODEL, Code.ARTIST, Code.COPYRIGHT, 18246, 18249}  # the last two are ratings
# The colour description, which only makes sense as a whole.
PROFILE = {*range(50721, 50730), 50778, 50779, 50931, 50932, *range(50936, 50943), 50964, 50965, 50981, 50982}
PROFILE |= {51107, 51108, 51109, 51110, *range(52529, 52536), 52537, 52538}
# A local tone look, valid only while the picture's geometry is unchanged.
GAIN_TABLES: set[int] = {Code.GAIN_TABLE, Code.GAIN_TABLE_2}
CINEMA = {51043, 51044, 51058, 51081, 51105}  # time codes, frame rate, T-stop, reel, camera label
# Also: the model's names, baseline exposure and sharpness, serial number, lens.
INHERITED = CREDITS | PROFILE | GAIN_TABLES | CINEMA | {50708, 50709, 50730, 50732, 50735, 50736}

# Exposure, dates, lens and metering: nothing that names a place, a person or one particular camera.
SHAREABLE = {33434, 33437, 34850, 34855, *range(34864, 34870), 36864, 36867, 36868, 36880, 36881, 36882}
SHAREABLE |= {*range(37377, 37387), 37520, 37521, 37522, 41985, 41986, 41987, 41989, 41990, 42034, 42035, 42036}
# Offsets, and descriptions of pixels that the output does not have.
STALE = {37121, 37122, 37396, 37500, 40960, 40961, 40962, 40963, 40965, 41486, 41487, 41488, 41492, 41730, 42016, 59932}
RW2_PREVIEW = 46  # a JPEG in Panasonic's IFD0, which alone holds the maker note
CR3_HEAD = 1 << 18  # bytes in which a CR3's tags and XMP lie


@dataclass(frozen=True)
class Directories:
    """The tags of a raw file. Exposure tags that sit in IFD0 are also in `exif`."""

    first: Tags
    exif: Tags
    gps: Tags
    maker: MakerNote
    xmp: xmp.Properties

    def inherited(self, path: Path, codes: Container[int], lens: str = "") -> Metadata:
        """With the `codes` of IFD0. The lens's name goes to EXIF from wherever it is found, or else from `lens`."""
        properties = self.xmp | xmp.read_sidecar(path)
        written = (xmp.text(properties, name) for name in ("exifEX:LensModel", "aux:Lens"))
        name = next(filter(None, (ifd.text(self.exif, Code.LENS_MODEL), *written, self.maker.lens, lens)), None)
        exif = self.exif | ({Code.LENS_MODEL: Tag.of_text(name)} if name else {})
        image = {code: tag for code, tag in self.first.items() if code in codes}
        return Metadata(image=image, exif=exif, gps=self.gps, xmp=properties)


def read_directories(file: BinaryIO) -> Directories:
    """Of a TIFF-like file or a CR3."""
    file.seek(0)
    if file.read(12).endswith(b"ftypcrx "):  # it keeps each directory as a small TIFF, in a named box
        head = file.read(CR3_HEAD)
        first, exif, maker, gps = (ifd.read(io.BytesIO(head.partition(b"CMT%d" % n)[2])) for n in (1, 2, 3, 4))
        return Directories(first, _current(exif), gps, maker_notes.canon(maker), xmp.parse(head))
    first = ifd.read(file)
    exif = {code: tag for code, tag in first.items() if code in SHAREABLE} | ifd.read_linked(file, first, Code.EXIF)
    noted = _exif_block(first[RW2_PREVIEW].data) if RW2_PREVIEW in first else file
    maker_note = maker_notes.read(noted, ifd.read(noted))
    properties = xmp.parse(first[Code.XMP].data) if Code.XMP in first else {}
    return Directories(first, _current(exif), ifd.read_linked(file, first, Code.GPS), maker_note, properties)


def read_preview(jpeg: bytes) -> Directories:
    """For formats that are not built like a TIFF."""
    return replace(read_directories(_exif_block(jpeg)), xmp=xmp.parse(jpeg))


def _exif_block(jpeg: bytes) -> BinaryIO:
    return io.BytesIO(jpeg.partition(b"Exif\0\0")[2])


def _current(exif: Tags) -> Tags:
    return {code: tag for code, tag in exif.items() if code not in STALE and Code.EXPOSURE_TIME <= code < 50000}


def settings(exif: Tags) -> Settings:
    codes = Code.EXPOSURE_TIME, Code.F_NUMBER, Code.ISO, Code.FOCAL_LENGTH
    values = [float(ifd.numbers(exif, code, 0)[0]) for code in codes]
    return Settings(*(value if 1e-7 < value < 1e8 else None for value in values))


def settings_as_tags(shot: Settings, time: datetime | None) -> Tags:
    rationals = {
        Code.EXPOSURE_TIME: shot.exposure_s,
        Code.F_NUMBER: shot.f_number,
        Code.FOCAL_LENGTH: shot.focal_length_mm,
    }
    tags: Tags = {code: Tag.of(RATIONAL, value) for code, value in rationals.items() if value}
    if shot.iso:
        tags[Code.ISO] = Tag.of(SHORT, min(shot.iso, 65535))
    if time:
        tags[Code.TIME_TAKEN] = Tag.of_text(f"{time:%Y:%m:%d %H:%M:%S}")
    return tags


def time_taken(exif: Tags) -> datetime | None:
    with suppress(ValueError, OverflowError):  # a camera whose clock was never set writes blanks or zeros
        second = datetime.strptime(ifd.text(exif, Code.TIME_TAKEN), "%Y:%m:%d %H:%M:%S")
        return second + timedelta(seconds=float("0." + ifd.text(exif, Code.SUBSECOND_TAKEN)))
    return None


def camera_name(first: Tags) -> str:
    make, model = ifd.text(first, Code.MAKE), ifd.text(first, Code.MODEL)
    if not model:
        return ifd.text(first, Code.UNIQUE_MODEL)
    return model if model.lower().startswith(make.partition(" ")[0].lower()) else f"{make} {model}"


def make_header(path: Path, size: tuple[int, int], orientation: int, directories: Directories) -> Header:
    first, exif = directories.first, directories.exif
    body = ifd.text(first, Code.CAMERA_SERIAL) or ifd.text(exif, Code.BODY_SERIAL)
    orientation = orientation if 1 <= orientation <= 8 else 1
    return Header(str(path), size, path, camera_name(first), settings(exif), time_taken(exif), orientation, body)


def linked_directories(metadata: Metadata, *, private: bool) -> dict[int, Tags]:
    """EXIF and GPS for an output. Place and serial numbers go in only if `private`."""
    exif = {code: tag for code, tag in metadata.exif.items() if private or code in SHAREABLE}
    if exif:
        exif.setdefault(Code.EXIF_VERSION, Tag(UNDEFINED, b"0232"))
    return {Code.EXIF: exif, Code.GPS: metadata.gps if private else {}}
