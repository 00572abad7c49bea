"""One burst of a batch: what to write, whether that is done, and the record of how it went."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from burstfuse.core.errors import BurstError, is_interrupt
from burstfuse.core.frame import Header
from burstfuse.core.parallel import Workers
from burstfuse.files import atomic
from burstfuse.files.bare import Layout
from burstfuse.files.find import own_description
from burstfuse.fusion import pipeline
from burstfuse.fusion.burst import Burst, check_headers
from burstfuse.fusion.models import model_name
from burstfuse.fusion.options import Options
from burstfuse.fusion.result import Result, check_output

Record = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """What all the bursts of a batch share."""

    options: Options
    layout: Layout | None = None
    suffixes: tuple[str, ...] = (".dng",)
    force: bool = False
    keep_private: bool = False


@dataclass(frozen=True)
class Job:
    headers: Sequence[Header]
    outputs: tuple[Path, ...]
    settings: Settings

    @cached_property
    def label(self) -> str:
        """Goes into each output, so that a later run can tell its own finished work from a namesake."""
        frames = [(header.time, _fingerprint(Path(header.name))) for header in self.headers]
        choices = replace(
            self.settings.options, threads=None, device="auto", model=model_name(self.settings.options.model)
        )
        return "Job " + hashlib.sha256(ascii((frames, choices, self.settings.layout)).encode()).hexdigest()[:16]

    def pending(self) -> list[Path]:
        """The outputs still to be written. Clears away what a killed run left of them."""
        pending = [
            path for path in self.outputs if self.settings.force or not own_description(path).endswith(self.label)
        ]
        for path in self.outputs:
            atomic.remove_leftovers(path)
        for path in pending:
            check_output(path, [header.path for header in self.headers], force=self.settings.force)
        return pending

    def read(self, workers: Workers) -> Burst | None:
        """None if there is nothing left to do."""
        if not self.pending():
            return None
        check_headers(self.headers)
        return pipeline.read(self.headers, self.settings.options, workers, self.settings.layout)

    def merge(self, read: Callable[[], Burst | None], workers: Workers) -> Callable[[], Record]:
        """Merge what `read` gives. What is returned writes the result and gives the record."""
        try:
            if burst := read():
                return partial(self._write, pipeline.run(burst, self.settings.options, workers))
            return partial(self.record, "skipped")
        except Exception as error:  # whatever it is, the other bursts go on
            if is_interrupt(error):
                raise KeyboardInterrupt from error
            return partial(self.failure, error)

    def _write(self, result: Result) -> Record:
        labelled = replace(result, label=self.label)
        try:
            for path in self.pending():
                labelled.save(path, force=self.settings.force, keep_private=self.settings.keep_private)
        except Exception as error:
            return self.failure(error)
        return self.record("merged", summary=result.summary.as_json())

    def record(self, status: str, **details: Any) -> Record:
        files = {"inputs": [header.name for header in self.headers], "outputs": list(map(str, self.outputs))}
        return {"status": status} | files | details

    def failure(self, error: BaseException) -> Record:
        return self.record(
            "failed", error=str(error) if isinstance(error, BurstError) else f"{self.headers[0].name}: {error!r}"
        )

    def run(self) -> Record:
        """All three steps in turn."""
        workers = Workers(self.settings.options.threads)
        return self.merge(partial(self.read, workers), workers)()


def _fingerprint(path: Path) -> bytes:
    """A piece from the middle, where the sensor's noise makes every raw unlike any other."""
    with path.open("rb") as file:
        file.seek(path.stat().st_size // 2)
        return file.read(4096)


def plan(bursts: Sequence[Sequence[Header]], folder: Path, output: Path, settings: Settings) -> list[Job]:
    """Each burst is named for its first frame, in the same sub-folder."""
    firsts = [Path(burst[0].name).relative_to(folder) for burst in bursts]
    namesakes = Counter(str(first.with_suffix("")).casefold() for first in firsts)
    jobs = []
    for burst, first in zip(bursts, firsts, strict=True):
        stem = first.stem if namesakes[str(first.with_suffix("")).casefold()] == 1 else first.name.replace(".", "_")
        outputs = tuple(output / first.parent / f"{stem}_merged{suffix}" for suffix in settings.suffixes)
        jobs.append(Job(burst, outputs, settings))
    return jobs
