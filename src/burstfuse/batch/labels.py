"""What a batch writes into each output's description, so that a later run knows its own finished work."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Header
from burstfuse.files import ifd
from burstfuse.files.bare import Layout
from burstfuse.files.exif import SHAREABLE
from burstfuse.files.find import own_tags
from burstfuse.files.ifd import Code
from burstfuse.fusion.models import model_name
from burstfuse.fusion.options import Options
from burstfuse.output.development import USUAL, Development

# These are in every key. Any other field counts only when it is not at its default, so adding one changes no key.
ALWAYS_SPELLED = {
    Options: ("reference", "model", "device", "scale", "denoise", "crop", "ca", "distortion", "threads"),
    Layout: ("cfa", "black", "white"),
    Development: (),
}
FINGERPRINT_BYTES = 4096
DESCRIPTION = re.compile(r"Merged from (\d{1,9}) frames?\. (?:Apart 0x([0-9a-f]+)\. )?(Private\. )?Job (\w+)$")


@dataclass(frozen=True)
class Label:
    key: str  # stands for the frames and the options
    apart: frozenset[int] | None  # the frames that showed something else; None if the output does not say
    private: bool  # written with --keep-private

    def text(self, *, whole: bool) -> str:
        """`whole` if every frame was merged. A bit for each frame keeps 1,000 of them within a JPEG's tag."""
        apart = "" if whole else f"Apart {sum(1 << index for index in self.apart or ()):#x}. "
        return f"{apart}{'Private. ' * self.private}Job {self.key}"


def job_key(headers: Sequence[Header], options: Options, layout: Layout | None, writing: str = "") -> str:
    """`writing` is as `spelled_writing` gives it."""
    frames = [(header.time, _fingerprint(Path(header.name))) for header in headers]
    choices = replace(options, threads=None, device="auto", model=model_name(options.model))
    text = f"({frames!a}, {_spelled(choices)}, {layout and _spelled(layout)}){writing}"
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def spelled_writing(suffix: str, development: Development, *, compact: bool) -> str:
    """The choices that bear on a file with this `suffix`; empty where they are the defaults."""
    if suffix == ".dng":
        return "compact" * compact
    if suffix != ".jpg":
        development = replace(development, quality=USUAL.quality)
    return "" if development == USUAL else _spelled(development)


def read_label(path: Path, frames: int) -> Label | None:
    """Of an output of a job of so many `frames`; None if no batch wrote `path`."""
    if not (found := DESCRIPTION.match(ifd.text(own_tags(path)[0], Code.DESCRIPTION))):
        return None
    merged, bits, private, key = found.groups()
    mask = int(bits or "0", 16)
    apart = frozenset(index for index in range(frames) if mask >> index & 1)
    known = (bits or int(merged) == frames) and len(apart) < frames
    return Label(key, apart if known else None, bool(private))


def holds_private_tags(path: Path) -> bool:
    first, exif = own_tags(path)
    return Code.GPS in first or not exif.keys() <= SHAREABLE


def _spelled(choices: Any) -> str:
    values = {field: getattr(choices, field.name) for field in fields(choices)}
    always = ALWAYS_SPELLED[type(choices)]
    spelled = [f"{name}={getattr(choices, name)!a}" for name in always]
    spelled += sorted(
        f"{f.name}={v!a}" for f, v in values.items() if f.name not in always and repr(v) != repr(f.default)
    )
    return f"{type(choices).__name__}({', '.join(spelled)})"


def _fingerprint(path: Path) -> bytes:
    """A piece from the middle, where the sensor's noise makes every raw unlike any other."""
    try:
        with path.open("rb") as file:
            file.seek(path.stat().st_size // 2)
            return file.read(FINGERPRINT_BYTES)
    except OSError as error:
        raise BurstError(f"{path}: can no longer be read ({error.strerror}). Check that its disk is there.") from error
