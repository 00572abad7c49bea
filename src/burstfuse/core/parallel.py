"""Sharing work between threads. The heavy calls all release the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Progress = Callable[[str, int, int], None]  # stage, steps done, steps in all
MOST_THREADS = 16  # by default: each holds a frame or a tile, and memory traffic limits the gain anyway


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MOST_THREADS)


@dataclass
class Workers:
    """Runs the stages of one job, tells how far they are and keeps their times."""

    threads: int | None = None
    progress: Progress | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    tidy: Callable[[], None] | None = None  # called after each step

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + perf_counter() - start

    def each(self, stage: str, work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
        """`work` on every item, in order. An error or Ctrl-C drops what has not begun."""
        items, outcomes = list(items), []
        report = self.progress or (lambda stage, done, total: None)
        pool = ThreadPoolExecutor(self.threads or default_threads())
        try:
            with self.timing(stage):
                report(stage, 0, len(items))
                for outcome in pool.map(work, items):
                    outcomes.append(outcome)
                    report(stage, len(outcomes), len(items))
                    if self.tidy:
                        self.tidy()
        finally:
            pool.shutdown(cancel_futures=True)
        return outcomes
