"""The queue of bursts that are being merged and written."""

from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import Any

from burstfuse.batch.jobs import Job, Record
from burstfuse.core.parallel import Workers
from burstfuse.studio.tasks import Dropped, share_done

LEAST_SHOWN = 0.15  # of a burst, before its pace says anything about the time left


@dataclass
class Merge:
    job: Job
    status: str = "waiting"  # then "merging", and "merged", "skipped", "failed" or "cancelled"
    share: float = 0.0
    records: list[Record] = field(default_factory=list)  # more than one if some frames showed something else
    cancelled: bool = False

    @property
    def pending(self) -> bool:
        return self.status in ("waiting", "merging")

    def run(self) -> None:
        try:
            self.advance("read", 0, 1)
            self.status = "merging"
            workers = Workers(progress=self.advance)
            for ending in self.job.merge(partial(self.job.read, workers), workers):
                self.records.append(ending())
        except Dropped:
            self.status = "cancelled"
        else:
            self.status = min(record["status"] for record in self.records)  # failed, before merged, before skipped
        self.share = 1

    def advance(self, stage: str, done: int, total: int) -> None:
        if self.cancelled:
            raise Dropped
        self.share = max(self.share, share_done(stage, done, total))


class Merges:
    def __init__(self) -> None:
        self.latest: dict[str, Merge] = {}  # by the burst's first frame
        self.round: list[Merge] = []  # since the queue was last empty
        self._began = 0.0
        self.thread = ThreadPoolExecutor(1)

    @property
    def busy(self) -> bool:
        return any(merge.pending for merge in self.round)

    def is_pending(self, burst: str) -> bool:
        return burst in self.latest and self.latest[burst].pending

    def add(self, jobs: Iterable[tuple[str, Job]]) -> None:
        if not self.busy:
            self.round, self._began = [], monotonic()
        for burst, job in jobs:
            self.latest[burst] = merge = Merge(job)
            self.round.append(merge)
            self.thread.submit(merge.run)

    def cancel(self) -> None:
        """A file that is being written is finished."""
        for merge in self.round:
            merge.cancelled = True

    def progress(self) -> dict[str, Any]:
        done = sum(merge.share for merge in self.round)
        worked = sum(merge.share for merge in self.round if merge.status != "skipped")
        pace = (monotonic() - self._began) / worked if worked >= LEAST_SHOWN else None
        return {
            "busy": self.busy,
            "counts": Counter(merge.status for merge in self.round),
            "share": done / max(len(self.round), 1),
            "seconds_left": pace and pace * (len(self.round) - done),
        }
