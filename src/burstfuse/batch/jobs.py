"""One burst of a batch: what to write, whether that is done, and the record of how it went."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from burstfuse.batch.labels import Label, holds_private_tags, job_key, read_label, spelled_writing
from burstfuse.core.errors import BurstError, is_interrupt
from burstfuse.core.frame import Header
from burstfuse.core.parallel import Workers
from burstfuse.files import atomic
from burstfuse.files.bare import Layout
from burstfuse.fusion import pipeline
from burstfuse.fusion.burst import Burst, check_headers
from burstfuse.fusion.options import Options
from burstfuse.fusion.result import Result, check_output
from burstfuse.output.development import USUAL, Development
from burstfuse.output.editors import sidecar_of

Record = dict[str, Any]
PAGE = ".html"  # the suffix of a burst's report, which is an output like the others


@dataclass(frozen=True)
class Settings:
    """What all the bursts of a batch share."""

    options: Options
    layout: Layout | None = None
    suffixes: tuple[str, ...] = (".dng",)
    force: bool = False
    keep_private: bool = False
    replaceable: frozenset[Path] = frozenset()  # outputs that may be replaced even without `force`
    development: Development = USUAL
    compact: bool = False
    sidecar: bool = False


@dataclass(frozen=True)
class Job:
    headers: Sequence[Header]
    stems: Sequence[Path]  # for each frame, what an output named for it begins with
    settings: Settings
    namesake: int = 1  # the how-manieth job that is named for its first frame

    @property
    def outputs(self) -> list[Path]:
        number = f"_{self.namesake}" * (self.namesake > 1)
        return [Path(f"{self.stems[0]}_merged{number}{suffix}") for suffix in self.settings.suffixes]

    @cached_property
    def keys(self) -> dict[str, str]:
        """For each suffix, what stands for the frames and for the options that bear on such a file."""
        s = self.settings
        writings = {suffix: spelled_writing(suffix, s.development, compact=s.compact) for suffix in s.suffixes}
        keys = {writing: job_key(self.headers, s.options, s.layout, writing) for writing in set(writings.values())}
        return {suffix: keys[writing] for suffix, writing in writings.items()}

    def in_the_way(self) -> list[Path]:
        """The outputs whose names are taken by anything but this job's finished work."""
        free = set()
        for path in self.outputs:
            with suppress(BurstError):
                if not os.path.lexists(path) or self._is_done(path):
                    free.add(path)
        return [path for path in self.outputs if path not in free]

    def read(self, workers: Workers) -> Burst | frozenset[int]:
        """The frames; or, if an earlier run has done the job, those that it set apart."""
        for path in self.outputs:
            atomic.remove_leftovers(path)
        if pending := [path for path in self.outputs if not self._is_done(path)]:
            for path in pending:
                inputs = [header.path for header in self.headers]
                check_output(path, inputs, force=self._may_replace(path), formats=self.settings.suffixes)
        elif (label := self._label_in(self.outputs[0])) and label.apart is not None:
            return label.apart
        check_headers(self.headers)
        return pipeline.read(self.headers, self.settings.options, workers, self.settings.layout)

    def merge(self, read: Callable[[], Burst | frozenset[int]], workers: Workers) -> Iterator[Callable[[], Record]]:
        """Merge what `read` gives, and then the frames that show something else, as a job of their own.

        What is yielded writes a result and gives its record.
        """
        ending: Callable[[], Record]
        try:
            if isinstance(found := read(), Burst):
                result = pipeline.run(found, self.settings.options, workers)
                apart = frozenset(n for n, frame in enumerate(result.summary.frames) if frame.status == "unrelated")
                ending = partial(self._write, result, apart)
            else:
                apart, ending = found, partial(self.record, "skipped", found)
        except Exception as error:  # whatever it is, the other bursts go on
            if is_interrupt(error):
                raise KeyboardInterrupt from error
            apart, ending = frozenset(), partial(self.failure, error)
        yield ending
        if apart:
            rest, fresh = self._of(sorted(apart)), Workers(workers.threads, workers.progress)
            yield from rest.merge(partial(rest.read, fresh), fresh)

    def run(self) -> list[Record]:
        """All three steps in turn."""
        workers = Workers(self.settings.options.threads)
        return [ending() for ending in self.merge(partial(self.read, workers), workers)]

    def record(self, status: str, apart: frozenset[int] = frozenset(), **details: Any) -> Record:
        inputs = [header.name for n, header in enumerate(self.headers) if n not in apart]
        return {"status": status, "inputs": inputs, "outputs": list(map(str, self.outputs))} | details

    def failure(self, error: BaseException, apart: frozenset[int] = frozenset()) -> Record:
        why = str(error) if isinstance(error, BurstError) else f"{self.headers[0].name}: {error!r}"
        return self.record("failed", apart, error=why)

    def _of(self, indices: Sequence[int]) -> "Job":
        settings = replace(self.settings, options=replace(self.settings.options, reference=None))
        namesake = self.namesake + 1 if indices[0] == 0 else 1
        return Job([self.headers[n] for n in indices], [self.stems[n] for n in indices], settings, namesake)

    def _write(self, result: Result, apart: frozenset[int]) -> Record:
        try:
            written = [self._save(result, path, apart) for path in self.outputs]
        except Exception as error:
            return self.failure(error, apart)
        return (
            self.record("merged", apart, summary=result.summary.as_json())
            if any(written)
            else self.record("skipped", apart)
        )

    def _save(self, result: Result, path: Path, apart: frozenset[int]) -> bool:
        if self._is_done(path):
            return False
        s, whole = self.settings, result.summary.frames_used == len(self.headers)
        result = replace(result, label=Label(self.keys[path.suffix], apart, s.keep_private).text(whole=whole))
        try:
            force = self._may_replace(path)
            if path.suffix == PAGE:
                result.save_report(path, force=force, development=s.development)
            else:
                switches = {"keep_private": s.keep_private, "compact": s.compact, "sidecar": s.sidecar}
                result.save(path, force=force, development=s.development, **switches)
        except BurstError:
            if not self._is_done(path):  # by another run, meanwhile
                raise
            return False
        return True

    def _label_in(self, path: Path) -> Label | None:
        """None unless `path` came from these frames and options."""
        label = read_label(path, len(self.headers))
        return label if label and label.key == self.keys[path.suffix] else None

    def _may_replace(self, path: Path) -> bool:
        return self.settings.force or path in self.settings.replaceable or self._label_in(path) is not None

    def _is_done(self, path: Path) -> bool:
        if self.settings.force or path in self.settings.replaceable or not (label := self._label_in(path)):
            return False
        if path.suffix == ".dng":  # it keeps the private tags either way
            return not self.settings.sidecar or os.path.lexists(sidecar_of(path))
        if path.suffix in (".exr", PAGE):  # and these never do
            return True
        unlabelled = not label.private and holds_private_tags(path)
        if unlabelled and not self.settings.keep_private:  # its owner may have tagged it since
            raise BurstError(
                f"{path}: holds a location or serial numbers. Pass --force to write it again without them, "
                "or --keep-private to keep it."
            )
        return unlabelled or label.private == self.settings.keep_private


def plan(bursts: Sequence[Sequence[Header]], folder: Path, output: Path, settings: Settings) -> list[Job]:
    """Each burst is named for its first frame, in the same sub-folder."""
    stems = _unique_stems([header.name for burst in bursts for header in burst])
    return [Job(burst, [output / stems[h.name].relative_to(folder) for h in burst], settings) for burst in bursts]


def _unique_stems(names: Sequence[str]) -> dict[str, Path]:
    """Each path without its suffix; or with it, and then a number, where that would be one name on some disk.

    The keys are text, since Windows takes two paths that differ in case for equal even on a disk that does not.
    """
    plain = {name: Path(name).with_suffix("") for name in names}
    uses = Counter(map(_folded, plain.values()))
    stems = {name: stem for name, stem in plain.items() if uses[_folded(stem)] == 1}
    taken = set(map(_folded, stems.values()))
    for name in sorted(plain.keys() - stems.keys()):
        full = Path(name).name.replace(".", "_")
        choices = map(Path(name).with_name, chain([full], (f"{full}_{number}" for number in count(2))))
        stems[name] = next(choice for choice in choices if _folded(choice) not in taken)
        taken.add(_folded(stems[name]))
    return stems


def _folded(path: Path) -> str:
    """Windows compares names in upper case, and macOS in folded case and decomposed form."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", str(path)).upper().casefold())
