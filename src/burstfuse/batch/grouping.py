"""Finding the bursts in a dump of a memory card."""

import os
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Header
from burstfuse.core.parallel import Workers
from burstfuse.files import read
from burstfuse.files.bare import Layout
from burstfuse.files.find import frames_among, natural_order

THUMBNAIL = 80  # pixels a side, whatever the frame's shape
LEAST_LIKENESS = 0.6


def find_bursts(
    folder: Path, layout: Layout | None, gap_s: float, workers: Workers
) -> tuple[list[list[Header]], dict[Path, str]]:
    """The bursts in and below `folder`, and the files that cannot be read, with the reason.

    A frame joins the one before it if the camera and lens settings are the same, it follows within `gap_s` and it
    shows the same view. Exposure may differ, as in a bracket.
    """
    if not os.path.isdir(folder):
        raise BurstError(f"{folder}: not a folder. Name the folder that holds the shoot.")
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "$", "@"))]  # bins and system folders
        files += [Path(parent, name) for name in names]
    unreadable = {}

    def header_of(path: Path) -> Header | None:
        try:
            return read.read_header(path, layout)
        except BurstError as error:
            unreadable[path] = str(error)
            return None

    def thumbnail_of(header: Header) -> np.ndarray | None:
        assert header.path
        try:
            return _thumbnail(read.read_frame(header.path, layout).levels.counts)
        except BurstError as error:
            unreadable[header.path] = str(error)
            return None

    found = workers.each("scan", header_of, frames_among(files, folder, bare=layout is not None))
    headers = sorted(filter(None, found), key=_order)
    close = list(dict.fromkeys(h for pair in pairwise(headers) if _follows(*pair, gap_s) for h in pair))
    thumbnails = dict(zip(close, workers.each("compare", thumbnail_of, close), strict=True))
    bursts: list[list[Header]] = []
    for header in headers:
        if header.path in unreadable:
            continue
        if bursts and _follows(bursts[-1][-1], header, gap_s) and _joins(bursts[-1], header, thumbnails):
            bursts[-1].append(header)
        else:
            bursts.append([header])
    return sorted(bursts, key=lambda burst: natural_order(Path(burst[0].name))), unreadable


def _kind(header: Header) -> tuple[object, ...]:
    return header.camera, header.body, header.size, Path(header.name).suffix.lower()


def _order(header: Header) -> tuple[object, ...]:
    return *_kind(header), header.time or datetime.min, natural_order(Path(header.name))


def _follows(before: Header, after: Header, gap_s: float) -> bool:
    lenses = [(header.settings.focal_length_mm, header.settings.f_number) for header in (before, after)]
    if _kind(before) != _kind(after) or lenses[0] != lenses[1]:
        return False
    if before.time and after.time:
        longest = max(header.settings.exposure_s or 0 for header in (before, after))
        return (after.time - before.time).total_seconds() <= gap_s + longest
    return before.time == after.time and Path(before.name).parent == Path(after.name).parent


def _thumbnail(counts: np.ndarray) -> np.ndarray:
    """Local contrast, which exposure does not change."""
    plane = cv2.blur(
        counts[..., counts.shape[2] // 2].astype(np.float32), (6, 6)
    )  # whole periods of Bayer and of X-Trans
    small = cv2.resize(plane, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    small = np.sqrt(small - small.min())
    detail = cv2.GaussianBlur(small, (0, 0), 1) - cv2.GaussianBlur(small, (0, 0), 8)
    return np.tanh(detail / (2 * detail.std() + 1e-9))


def _joins(burst: Sequence[Header], header: Header, thumbnails: dict[Header, np.ndarray | None]) -> bool:
    """Like the first frame, so that a slow pan ends a burst, or the second, which may be the other end of a bracket."""
    own, margin = thumbnails.get(header), THUMBNAIL // 6
    return own is not None and any(
        cv2.matchTemplate(other, own[margin:-margin, margin:-margin], cv2.TM_CCOEFF_NORMED).max() > LEAST_LIKENESS
        for other in (thumbnails.get(member) for member in [*burst[:2], burst[len(burst) // 2]])
        if other is not None
    )
