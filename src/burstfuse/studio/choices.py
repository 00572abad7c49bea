"""What the photographer has decided about one folder, and the file that keeps it."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, field_validator

from burstfuse.batch.jobs import PAGE
from burstfuse.core.errors import BurstError
from burstfuse.files import atomic
from burstfuse.studio import controls
from burstfuse.studio.controls import Values

FORMAT = 1
FORMATS = {".dng": "DNG", ".jpg": "JPEG", ".tif": "TIFF", ".png": "PNG", ".exr": "EXR", PAGE: "Report"}


class Output(BaseModel):
    model_config = ConfigDict(extra="forbid")

    folder: str = ""  # within the frames' folder unless it is absolute
    formats: list[str] = [".dng"]
    keep_private: bool = False
    compact: bool = False
    sidecar: bool = False

    @field_validator("formats")
    @classmethod
    def _known(cls, formats: list[str]) -> list[str]:
        if not (set(formats) <= FORMATS.keys() and set(formats) - {PAGE}):
            raise ValueError("choose at least one format for the picture")
        return [suffix for suffix in FORMATS if suffix in formats]


class Choices(BaseModel):
    """Frames are named by their paths within the folder, so the choices outlast new files and a new grouping."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    folder: str = ""
    settings: Values = {}  # of every burst that has none of its own
    own: dict[str, Values] = {}  # by the burst's first frame
    starts: dict[str, bool] = {}  # whether a frame begins a burst, where the user has said so
    left_out: set[str] = set()
    references: set[str] = set()
    output: Output = Output()

    def regrouped(self, found: Iterable[Sequence[str]]) -> list[list[str]]:
        """The bursts that were `found`, split and joined."""
        bursts: list[list[str]] = []
        for burst in found:
            for place, name in enumerate(burst):
                if self.starts.get(name, place == 0) or not bursts:
                    bursts.append([])
                bursts[-1].append(name)
        return bursts

    def values(self, burst: Sequence[str]) -> Values:
        return self.own.get(burst[0], self.settings)


def file_for(folder: Path, store: Path) -> Path:
    """Not among the photos: a card may be read-only, or someone else's."""
    return store / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}.json"


def load(path: Path) -> Choices:
    """A file that is not understood is refused, so that it is never written over."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise BurstError(f"{path}: holds this folder's choices in a newer format. Upgrade burstfuse, or delete it.")
        choices = Choices.model_validate(stored)
    except FileNotFoundError:
        return Choices()
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise BurstError(f"{path}: this folder's choices cannot be read. Delete the file to begin afresh.") from error
    try:
        for values in (choices.settings, *choices.own.values()):
            controls.settings(values)
    except BurstError as error:
        raise BurstError(f"{path}: {error} Or delete the file to begin afresh.") from error
    return choices


def save(choices: Choices, path: Path) -> None:
    with atomic.replacing(path) as temporary:
        temporary.chmod(0o600)
        temporary.write_text(json.dumps(choices.model_dump(), indent=1, default=sorted))
