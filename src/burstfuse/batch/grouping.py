"""Finding the bursts in a dump of a memory card.

A wrong cut costs some noise, and a wrong join costs a photo. As in finding the cuts of a film, the change from one
frame to the next is judged against the changes beside it, so that a moving subject is no cut and a turned page is.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from burstfuse.batch.changes import Change, change_between, sketch
from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Header
from burstfuse.core.limits import MOST_FRAMES
from burstfuse.core.parallel import Workers
from burstfuse.files import read
from burstfuse.files.bare import Layout
from burstfuse.files.find import natural_order
from burstfuse.guides.exposure import Exposure

GAP_S = 2  # the longest pause within a burst, unless the user says otherwise
PAUSE_S = 0.6  # with the shutter closed: longer than in slow continuous shooting, shorter than turning a page
# Shares of the picture that may change, beyond what does between the frames beside them:
AFTER_PAUSE = 0.002  # less than a word on a slide
IN_MIDST = 0.02  # of continuous shooting of a still scene: a blink or a gesture, but not a few lines on a slide
AT_END = 0.1  # of the same, where nothing shows whether it goes on: a passer-by who steps in
UNSTEADY = 3  # times the change beside it that a subject's own motion may cause
# Shares of the detail. A subject that fills a quarter of the frame changes 0.55 of it, and a turned page 0.45 to 0.75.
MOST_DETAIL, MOST_DETAIL_UNTIMED = 0.6, 1 / 3  # without a clock, nothing else would show that a page was turned
FLICKER_STOPS = 0.25  # beyond the errors of stated shutter speeds, the light itself has changed
LONGEST_PAN = 0.5  # of the frame, from the burst's first view
STRETCH = 8  # pairs that one thread compares in a row, holding two sketches; only its first frame is decoded twice

Pair = tuple[Header, Header]


def find_bursts(
    files: Sequence[Path], layout: Layout | None, gap_s: float, workers: Workers
) -> tuple[list[list[Header]], dict[Path, str]]:
    """The bursts among `files`, and the files that cannot be read, with the reason.

    A frame joins the one before it if the camera and lens settings are the same, it follows within `gap_s` and it
    shows the same picture. Exposure may differ, as in a bracket.
    """
    card = _Card(layout, workers)
    headers = sorted(filter(None, workers.each("scan", card.header, files)), key=_order)
    while True:  # a file that turns out to be damaged leaves two new neighbours
        headers = [header for header in headers if header.path not in card.unreadable]
        if not card.compare(pair for pair in pairwise(headers) if _follows(*pair, gap_s)):
            break
    changes = [card.changes.get(pair) for pair in pairwise(headers)]
    paused = [_paused(*pair) for pair in pairwise(headers)]
    joined = [_is_steady(changes, paused, n) for n in range(len(changes))]
    # A time-lapse may change too slowly to show from frame to frame, but it does from end to end.
    runs = [run for run in _lone_runs(changes, paused) if any(joined[run])]
    card.compare((headers[run.start], headers[run.stop]) for run in runs)
    for run in runs:
        if not _is_steady([card.changes.get((headers[run.start], headers[run.stop]))], [True], 0):
            joined[run] = [False] * (run.stop - run.start)
    bursts, pan = [[header] for header in headers[:1]], np.zeros(2)
    for header, change, joins in zip(headers[1:], changes, joined, strict=True):
        pan += change.shift if change else 0
        if joins and abs(pan).max() < LONGEST_PAN and len(bursts[-1]) < MOST_FRAMES:
            bursts[-1].append(header)
        else:
            bursts.append([header])
            pan[:] = 0
    return sorted(bursts, key=lambda burst: natural_order(Path(burst[0].name))), card.unreadable


def sequences(headers: Iterable[Header], gap_s: float) -> list[list[Header]]:
    """The grouping that the headers alone suggest. Each burst lies within one of these."""
    found: list[list[Header]] = []
    for header in sorted(headers, key=_order):
        if found and _follows(found[-1][-1], header, gap_s):
            found[-1].append(header)
        else:
            found.append([header])
    return found


class _Card:
    """Reads and compares files, keeping only the verdicts."""

    def __init__(self, layout: Layout | None, workers: Workers) -> None:
        self.layout, self.workers = layout, workers
        self.unreadable: dict[Path, str] = {}
        self.changes: dict[Pair, Change | None] = {}  # None for frames that have nothing to merge

    def header(self, path: Path) -> Header | None:
        try:
            return read.read_header(path, self.layout)
        except BurstError as error:
            self.unreadable[path] = str(error)
            return None

    def compare(self, pairs: Iterable[Pair]) -> bool:
        """Whether any of them was new."""
        new = [pair for pair in pairs if pair not in self.changes]
        if new:
            self.workers.each("compare", self._compare, (new[n : n + STRETCH] for n in range(0, len(new), STRETCH)))
        return bool(new)

    def _compare(self, pairs: Sequence[Pair]) -> None:
        sketch_of = lru_cache(2)(self._sketch)
        for pair in pairs:
            before, after = map(sketch_of, pair)
            self.changes[pair] = _change_within_view(before, after) if before and after else None

    def _sketch(self, header: Header) -> Exposure | None:
        assert header.path
        try:
            return sketch(read.read_frame(header.path, self.layout))
        except BurstError as error:
            self.unreadable[header.path] = str(error)
            return None


def _change_within_view(before: Exposure, after: Exposure) -> Change | None:
    """None if they are two pictures. A bird may be all the detail that a sky has, so the area counts too."""
    if before.frame.header.size != after.frame.header.size:
        return None
    change, most = change_between(before, after), MOST_DETAIL if after.frame.header.time else MOST_DETAIL_UNTIMED
    return None if change.detail > most and change.area > AT_END else change


def _kind(header: Header) -> tuple[object, ...]:
    return header.camera, header.body, header.size, Path(header.name).suffix.lower()


def _order(header: Header) -> tuple[object, ...]:
    return *_kind(header), header.time or datetime.min, natural_order(Path(header.name))


def _idle_s(before: Header, after: Header) -> float:
    """How long the shutter was closed between the two; 0 if the files do not say."""
    if not (before.time and after.time):
        return 0.0
    return (after.time - before.time).total_seconds() - max(h.settings.exposure_s or 0 for h in (before, after))


def _follows(before: Header, after: Header, gap_s: float) -> bool:
    lenses = [(header.settings.focal_length_mm, header.settings.f_number) for header in (before, after)]
    if _kind(before) != _kind(after) or lenses[0] != lenses[1]:
        return False
    if before.time and after.time:
        return _idle_s(before, after) <= gap_s
    return before.time == after.time and Path(before.name).parent == Path(after.name).parent


def _paused(before: Header, after: Header) -> bool:
    """With a clock of whole seconds, every new second may have been a pause."""
    return _idle_s(before, after) > PAUSE_S


def _is_steady(changes: Sequence[Change | None], paused: Sequence[bool], n: int) -> bool:
    """Whether the `n`th change between neighbours is one within a burst."""
    if (change := changes[n]) is None:
        return False
    beside = [side for k in (n - 1, n + 1) if 0 <= k < len(changes) and not paused[k] and (side := changes[k])]
    if not beside:
        return not paused[n] or (change.area <= AFTER_PAUSE and abs(change.stops) <= FLICKER_STOPS)
    usual = max(side.area for side in beside)
    if paused[n]:
        return change.area <= UNSTEADY * usual + AFTER_PAUSE
    return usual > AFTER_PAUSE or change.area <= (IN_MIDST if len(beside) == 2 else AT_END)


def _lone_runs(changes: Sequence[Change | None], paused: Sequence[bool]) -> Iterator[slice]:
    """Runs of two or more changes within one view, each across a pause."""
    for lone, members in groupby(range(len(changes)), lambda n: changes[n] is not None and paused[n]):
        if lone and len(run := list(members)) > 1:
            yield slice(run[0], run[-1] + 1)
