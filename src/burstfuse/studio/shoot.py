"""One open folder: the bursts on its card as the photographer has corrected them, and a job for each."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import RLock, Thread
from typing import Any

from burstfuse.batch.jobs import Job, plan
from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Header
from burstfuse.files.find import as_path
from burstfuse.fusion import pipeline
from burstfuse.fusion.burst import check_headers
from burstfuse.studio import choices, controls
from burstfuse.studio.card import Card, Group
from burstfuse.studio.choices import Choices, Output
from burstfuse.studio.controls import Values
from burstfuse.studio.merges import Merges


@dataclass(frozen=True)
class Entry:
    """A burst, which goes by the name of its first frame."""

    frames: dict[str, Header]
    compared: bool
    job: Job  # of the frames that are not left out


class Shoot:
    def __init__(self, folder: Path, store: Path, give_way: Callable[[], None]) -> None:
        if not os.path.isdir(folder):
            raise BurstError(f"{folder}: not a folder. Name the folder that holds the shoot.")
        self.folder = folder.resolve()
        self.file = choices.file_for(self.folder, store)
        self.choices = choices.load(self.file).model_copy(update={"folder": str(self.folder)})
        self.card, self.merges = Card(self.folder, give_way), Merges()
        self._lock = RLock()
        self._planned: tuple[list[Group], Choices, dict[str, Entry]] = [], self.choices, {}
        self._reader = Thread(target=self.card.read)
        self._reader.start()

    def close(self) -> None:
        self.card.closed = True
        self.merges.cancel()

    def wait(self) -> None:
        """After `close`: until the steps that were under way have ended."""
        self._reader.join()
        self.merges.thread.shutdown()

    def bursts(self) -> dict[str, Entry]:
        with self._lock:
            groups, chosen, _ = self._planned
            if groups is not self.card.groups or chosen is not self.choices:
                groups = self.card.groups
                self._planned = groups, self.choices, self._plan(groups)
            return self._planned[2]

    def burst(self, frame: str) -> Entry:
        """The one that holds `frame`."""
        for entry in self.bursts().values():
            if frame in entry.frames:
                return entry
        raise BurstError(f"{frame}: is not among the frames that could be read. Choose another.")

    def set_values(self, frame: str, values: Values, *, for_all: bool) -> None:
        """A crop belongs to one picture, so it is never handed on."""
        entry = self.burst(frame)
        pipeline.check(entry.job.headers, controls.settings(values).options)
        with self._changing() as chosen:
            chosen.own[next(iter(entry.frames))] = values
            if for_all:
                chosen.settings = {name: value for name, value in values.items() if name != "crop"}
                crops = {burst: own["crop"] for burst, own in chosen.own.items() if own.get("crop")}
                chosen.own = {burst: chosen.settings | {"crop": crop} for burst, crop in crops.items()}

    def set_output(self, output: Output) -> None:
        as_path(output.folder or ".")
        with self._changing() as chosen:
            chosen.output = output

    def set_used(self, frame: str, used: bool) -> None:
        with self._changing() as chosen:
            if used:
                chosen.left_out.discard(frame)
            else:
                chosen.left_out.add(frame)
                chosen.references.discard(frame)
            if self.burst(frame).frames.keys() <= chosen.left_out:
                raise BurstError(f"{frame}: is the last frame of its burst, which needs at least one.")

    def set_reference(self, frame: str, leads: bool) -> None:
        with self._changing() as chosen:
            chosen.references -= self.burst(frame).frames.keys()
            if leads:
                chosen.references.add(frame)
                chosen.left_out.discard(frame)

    def set_start(self, frame: str, starts: bool) -> None:
        """Split a burst before `frame`, or join the burst that it begins to the one before."""
        with self._changing() as chosen:
            entry, names = self.burst(frame), list(self.bursts())
            first = next(iter(entry.frames))
            chosen.starts[frame] = starts
            if starts and first in chosen.own:
                chosen.own[frame] = chosen.own[first]
            elif not starts and frame == first != names[0]:
                before = self.bursts()[names[names.index(first) - 1]]
                check_headers([*before.frames.values(), *entry.frames.values()])

    def merge(self, frame: str | None, replaceable: Sequence[str] | None) -> list[str]:
        """Queue one burst or all. Until `replaceable` answers, only give the files that are in the way, if any."""
        with self._lock:
            wanted = [self.burst(frame)] if frame else self.bursts().values()
            if not all(entry.compared for entry in wanted) or (not frame and self.card.stage != "done"):
                raise BurstError("The frames are still being sorted into bursts. Try again in a moment.")
            jobs = {name: e.job for e in wanted if not self.merges.is_pending(name := next(iter(e.frames)))}
            taken = {name: set(map(str, job.in_the_way())) for name, job in jobs.items()}
            if replaceable is None and any(taken.values()):
                return sorted(path for paths in taken.values() for path in paths)
            allowed = set(replaceable or ())
            self.merges.add(
                (name, replace(job, settings=replace(job.settings, replaceable=frozenset(map(Path, taken[name])))))
                for name, job in jobs.items()
                if taken[name] <= allowed
            )
            return []

    def listed(self) -> list[dict[str, Any]]:
        """Each burst in brief."""
        return [{"frames": list(e.frames), "status": self._status(name, e)} for name, e in self.bursts().items()]

    def detailed(self, frame: str) -> dict[str, Any]:
        entry, chosen = self.burst(frame), self.choices
        names, job = list(entry.frames), entry.job
        self.card.in_view = job.headers[0].name
        merge, leader = self.merges.latest.get(names[0]), job.settings.options.reference
        frames = [
            {
                "name": name,
                "used": header in job.headers,
                "reference": leader is not None and header == job.headers[leader],
                "about": " \N{MIDDLE DOT} ".join(filter(None, (header.camera, str(header.settings)))),
            }
            for name, header in entry.frames.items()
        ]
        return {
            "frames": frames,
            "values": chosen.values(names),
            "command": controls.command(job),
            "status": self._status(names[0], entry),
            "records": merge.records if merge else [],
        }

    def _status(self, name: str, entry: Entry) -> str:
        if not entry.compared:
            return "sorting"
        if not (merge := self.merges.latest.get(name)):
            return "new"
        done, wanted = merge.job, entry.job
        same = replace(done, settings=replace(done.settings, replaceable=frozenset())) == wanted
        return merge.status if merge.pending or same else "changed"

    def _plan(self, groups: list[Group]) -> dict[str, Entry]:
        chosen, output = self.choices, self.choices.output
        named = [{Path(h.name).relative_to(self.folder).as_posix(): h for h in group.headers} for group in groups]
        headers = {name: header for frames in named for name, header in frames.items()}
        doubtful = {name for frames, group in zip(named, groups, strict=True) if not group.compared for name in frames}
        bursts = chosen.regrouped(map(list, named))
        used = [[name for name in burst if name not in chosen.left_out] or burst for burst in bursts]
        writing = output.model_dump(include=set(controls.SWITCHES)) | {"suffixes": tuple(output.formats)}
        target = self.folder / as_path(output.folder or ".")
        jobs = plan([[headers[name] for name in names] for names in used], self.folder, target, controls.settings({}))
        entries = {}
        for burst, names, job in zip(bursts, used, jobs, strict=True):
            reference = next((n for n, name in enumerate(names) if name in chosen.references), None)
            job = replace(job, settings=controls.settings(chosen.values(burst), reference, **writing))
            entries[burst[0]] = Entry({name: headers[name] for name in burst}, doubtful.isdisjoint(burst), job)
        return entries

    @contextmanager
    def _changing(self) -> Iterator[Choices]:
        """A copy, which comes into force once it is stored."""
        with self._lock:
            yield (changed := self.choices.model_copy(deep=True))
            choices.save(changed, self.file)
            self.choices = changed
