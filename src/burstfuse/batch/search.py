"""Every raw file in and below a folder, each once."""

import os
import re
from collections import deque
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

from burstfuse.core.errors import BurstError
from burstfuse.files.find import RAW_SUFFIXES, frames_among

# Bins, thumbnails and snapshots: of Synology and QNAP, Windows, macOS, Linux, and Lightroom, whose previews are DNGs.
NO_PHOTOS = re.compile(
    r"@eaDir|[@#]recycle|#snapshot|@Recently-Snapshot|\.@__thumb|\.snapshots?"
    r"|\$RECYCLE\.BIN|System Volume Information"
    r"|\.Trash(es|-\d+)?|\.Spotlight-V100|\.fseventsd|\.TemporaryItems|\.AppleDouble|__MACOSX"
    r"|lost\+found|\.thumbnails|.*\.lrdata",
    re.IGNORECASE,
)


@dataclass
class Search:
    """The raws that were found, and a message for each place that gave none though it might have."""

    frames: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)
    ignored: dict[Path, str] = field(default_factory=dict)


def search(folder: Path, *, bare: bool) -> Search:
    """Links are followed, after all else, so that a photo with two paths goes by its own."""
    if not os.path.isdir(folder):
        raise BurstError(f"{folder}: not a folder. Name the folder that holds the shoot.")
    found, files, seen = Search(), [], set()
    above, waiting = folder.resolve().parents, deque([folder])
    while waiting:
        path = waiting.popleft()
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        is_folder, is_raw = os.path.isdir(path), path.suffix.lower() in RAW_SUFFIXES
        if Path(real) in above:
            found.ignored[path] = f"{path}: links to a folder above {folder}. Name that folder to search it."
        elif path != folder and path.name.startswith("."):
            if is_folder or (is_raw and not path.name.startswith("._")):  # macOS keeps attributes in those
                found.ignored[path] = f"{path}: is hidden. Rename it to have it merged."
        elif is_folder:
            try:
                is_link = {entry.name: entry.is_symlink() for entry in os.scandir(path)}
            except OSError as error:
                found.failed[path] = f"{path}: cannot be listed ({error.strerror}). Check its permissions and the disk."
                continue
            for name in sorted(filterfalse(NO_PHOTOS.fullmatch, is_link)):
                (waiting.append if is_link[name] else waiting.appendleft)(path / name)
        elif os.path.isfile(path):
            files.append(path)
        elif is_raw or not os.path.exists(path):
            why = f"{path}: leads to no file that can be read. Connect its disk, or check the link and its permissions."
            (found.failed if is_raw else found.ignored)[path] = why
    try:
        found.frames = frames_among(files, folder, bare=bare)
    except BurstError:
        if not (found.failed or found.ignored):
            raise
        found.failed[folder] = f"{folder}: no raw files within reach. See the other messages for why."
    return found
