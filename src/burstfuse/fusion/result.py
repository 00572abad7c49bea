"""A merged picture, and saving it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from burstfuse import __version__
from burstfuse.core.errors import BurstError
from burstfuse.core.tags import Tag, Tags
from burstfuse.files import atomic
from burstfuse.files.find import SOFTWARE, PathLike, as_path, own_description
from burstfuse.files.ifd import Code
from burstfuse.output import dng_write, editors, pictures
from burstfuse.output.development import USUAL, Development
from burstfuse.output.picture import Picture, check_development
from burstfuse.output.report.page import render
from burstfuse.output.summary import Summary
from burstfuse.samples.cloud import Cloud

FORMATS = (".dng", *pictures.WRITERS)
REPORT_FORMATS = (".html", ".htm")


@dataclass(frozen=True, eq=False)
class Result(Picture):
    """A picture, and how it was merged."""

    summary: Summary
    reference_samples: Cloud = field(repr=False)
    label: str = ""  # goes into each file's description

    def save(
        self,
        path: PathLike,
        *,
        force: bool = False,
        keep_private: bool = False,
        development: Development = USUAL,
        compact: bool = False,
        sidecar: bool = False,
    ) -> Path:
        """Write a linear DNG, or a TIFF, PNG, JPEG or OpenEXR picture, as the suffix says.

        An existing file is replaced only with `force`, and an input never. Only a DNG holds the location and the
        serial numbers, unless `keep_private`. A DNG takes no `development`; `compact` rounds it within its noise,
        and `sidecar` adds a file that gives it darktable's tone curve.
        """
        path = as_path(path)
        _check_switches(force=force, keep_private=keep_private, compact=compact, sidecar=sidecar)
        check_development(development)
        pictures.check_format(path, development)
        check_output(path, [frame.path for frame in self.summary.frames], force=force)
        with atomic.replacing(path, force=force) as temporary:
            if (suffix := path.suffix.lower()) == ".dng":
                dng_write.write(temporary, self, self._own_tags(), compact=compact)
            else:
                pictures.write(temporary, suffix, self, development, self._own_tags(), private=keep_private)
        if sidecar and suffix == ".dng":
            editors.write_sidecar(path, self)
        return path

    def save_report(self, path: PathLike, *, force: bool = False, development: Development = USUAL) -> Path:
        """Write one self-contained HTML page about the merge."""
        path = as_path(path)
        _check_switches(force=force)
        check_development(development)
        check_output(path, [], force=force, formats=REPORT_FORMATS)
        page = render(self, self.summary, self.reference_samples, development, self._own_tags())
        with atomic.replacing(path, force=force) as temporary:
            temporary.write_text(page, "utf-8", "replace")
        return path

    def _own_tags(self) -> Tags:
        """What every output says about its making."""
        count = self.summary.frames_used
        description = f"Merged from {count} frame{'s' * (count > 1)}. {self.label}".strip()
        return {Code.SOFTWARE: Tag.of_text(f"{SOFTWARE} {__version__}"), Code.DESCRIPTION: Tag.of_text(description)}


def check_output(path: Path, inputs: Iterable[Path | None], *, force: bool, formats: Iterable[str] = FORMATS) -> None:
    """Refuse an output that cannot or must not be written."""
    if path.suffix.lower() not in formats:
        raise BurstError(f"{path}: unknown format. End the name with one of {', '.join(formats)}.")
    if os.path.exists(path):
        if any(source and source.exists() and path.samefile(source) for source in inputs):
            raise BurstError(f"{path}: is one of the frames, and is never overwritten. Choose another name.")
        # Whatever is not known to be ours is spared: a raw that has lost its tags may still be rescued.
        if path.suffix.lower() == ".dng" and path.is_file() and path.stat().st_size and not own_description(path):
            raise BurstError(
                f"{path}: may be an original raw file, and is never overwritten. Write somewhere else, or move it away."
            )
    atomic.check_writable(path, force=force)


def _check_switches(**switches: object) -> None:
    """The text "no" would count as true, and replace a file or give a location away."""
    for name, value in switches.items():
        if not (isinstance(value, int | np.bool_) and value in (False, True)):
            raise BurstError(f"{name}: a value of type {type(value).__name__} is no switch. Give True or False.")
