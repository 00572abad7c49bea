"""Reading a folder in the background, so that its first bursts show while the rest are still being read."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from burstfuse.batch import grouping
from burstfuse.batch.search import search
from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Header
from burstfuse.core.parallel import Workers
from burstfuse.files.find import natural_order
from burstfuse.files.read import read_header
from burstfuse.studio.tasks import Dropped, explained

FIRST_HEADERS = 32  # read before anything is shown. The count then doubles, so that sorting them again costs little.


class Group(NamedTuple):
    headers: list[Header]
    compared: bool  # if not, only the headers say that this is one burst


class Card:
    """One thread calls `read`. Others may look at any time, since the lists are replaced and never changed."""

    def __init__(self, folder: Path, give_way: Callable[[], None]) -> None:
        self.folder, self.give_way = folder, give_way
        self.groups: list[Group] = []
        self.problems: list[str] = []
        self.stage, self.done, self.total = "search", 0, 0  # then "read", "compare" and "done"
        self.in_view = ""  # a frame whose group is compared next
        self.closed = False

    def read(self) -> None:
        try:
            with suppress(Dropped):
                found = search(self.folder, bare=False)
                self.problems = [*found.failed.values(), *found.ignored.values()]
                self._read_headers(found.frames)
                self._compare()
        except Exception as error:
            self.problems = [explained(error), *self.problems]
        self.stage = "done"

    def _read_headers(self, files: list[Path]) -> None:
        self.stage, self.total = "read", len(files)
        headers, show_at = [], FIRST_HEADERS
        for self.done, path in enumerate(files, 1):
            self._check()
            try:
                headers.append(read_header(path))
            except BurstError as error:
                self.problems = [*self.problems, str(error)]
            if self.done in (show_at, self.total):
                self._show([Group(run, len(run) == 1) for run in grouping.sequences(headers, grouping.GAP_S)])
                show_at *= 2

    def _compare(self) -> None:
        self.stage = "compare"
        while waiting := [group for group in self.groups if not group.compared]:
            self.done = self.total - sum(len(group.headers) for group in waiting)
            self.give_way()
            self._check()
            group = next((g for g in waiting if any(h.name == self.in_view for h in g.headers)), waiting[0])
            files = [Path(header.name) for header in group.headers]
            bursts, unreadable = grouping.find_bursts(files, None, grouping.GAP_S, Workers(progress=self._check))
            self.problems = [*self.problems, *unreadable.values()]
            self._show([other for other in self.groups if other is not group] + [Group(b, True) for b in bursts])

    def _show(self, groups: list[Group]) -> None:
        self.groups = sorted(groups, key=lambda group: natural_order(Path(group.headers[0].name)))

    def _check(self, *progress: object) -> None:
        if self.closed:
            raise Dropped
