"""`burstfuse batch`."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from burstfuse.cli import parameters as p
from burstfuse.cli.console import complain, progress_bar, say
from burstfuse.core.extras import require

if TYPE_CHECKING:
    from burstfuse.files.bare import Layout
    from burstfuse.fusion.options import Options
    from burstfuse.output.development import Development


class Format(StrEnum):
    DNG, TIF, PNG, JPG, EXR = "dng", "tif", "png", "jpg", "exr"


@p.with_groups
def batch(
    folder: Annotated[Path, Argument(help="A shoot; its sub-folders are searched too.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="Where to write.", show_default="beside the frames"),
    ] = None,
    formats: Annotated[list[Format] | None, Option("--format", help="May be repeated.", show_default="dng")] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page for each burst, and this one to link them.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show how the files are grouped.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one line of JSON for each burst.")] = False,
    gap: Annotated[float, Option(min=0, metavar="SECONDS", help="The longest pause within a burst.")] = 2,
    min_frames: Annotated[int, Option(min=1, metavar="N", help="Pass over shorter bursts.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    quiet: p.Quiet = False,
    *,
    options: "Options",
    writing: p.Writing,
    development: "Development",
    layout: "Layout | None",
) -> None:
    """Find every burst in a folder and merge each. Run it again to go on where it stopped."""
    from burstfuse.files.find import as_path

    folder, output = as_path(folder), as_path(output or folder)
    if scheduler:  # the workers have folders of their own
        require("cluster", "--scheduler")
        folder, output = folder.resolve(), output.resolve()
        if Path(model := str(options.model)).is_file():
            options = replace(options, model=str(Path(model).resolve()))
    from burstfuse.batch import grouping, index, jobs, runners
    from burstfuse.batch.search import search
    from burstfuse.core.parallel import Workers
    from burstfuse.fusion.models import check_model, load_model
    from burstfuse.output.pictures import check_format

    check_model(options.model)
    if not (dry_run or scheduler):  # what no burst could merge with is refused once
        load_model(options.model, options.device)
        if options.lens_profile:
            require("lens", "A lens profile")
    suffixes = tuple(dict.fromkeys(f".{name}" for name in formats or [Format.DNG])) + (jobs.PAGE,) * bool(report)
    for suffix in suffixes:
        check_format(output / f"*{suffix}", development)
    settings = jobs.Settings(options, layout, suffixes, development=development, **writing._asdict())
    report = None if report is None or dry_run else as_path(report)
    if report:
        index.check(report, force=writing.force)
    told: list[jobs.Record] = []
    with progress_bar(quiet) as progress:
        found = search(folder, bare=layout is not None)
        bursts, unreadable = grouping.find_bursts(found.frames, layout, gap, Workers(options.threads, progress))
        planned = jobs.plan(bursts, folder, output, settings)
        left = [_left("failed", [path], error=why) for path, why in (found.failed | unreadable).items()]
        left += [_left("ignored", [path], reason=why) for path, why in found.ignored.items()]
        for burst in (burst for burst in bursts if len(burst) < min_frames):
            names = [header.name for header in burst]
            left.append(_left("ignored", names, reason=f"{', '.join(names)}: fewer than --min-frames {min_frames}."))
        planned = [job for job in planned if len(job.headers) >= min_frames]
        if dry_run:
            records = (job.record("planned") for job in planned)
        else:
            records = runners.run_on_cluster(planned, scheduler) if scheduler else runners.run_here(planned, progress)  # type: ignore[assignment]
        for record in chain(left, records):
            told.append(record)
            _tell(record, as_json, quiet)
    if report:
        index.write(report, told, folder, force=writing.force)
    counts = Counter(record["status"] for record in told)
    if not (quiet or as_json):
        say(", ".join(f"{count} {status}" for status, count in counts.items()))
    raise typer.Exit(1 if counts["failed"] else 0)


def _left(status: str, inputs: Iterable[object], **why: str) -> dict[str, Any]:
    """The record of files that get no output."""
    return {"status": status, "inputs": list(map(str, inputs)), "outputs": []} | why


def _tell(record: dict[str, Any], as_json: bool, quiet: bool) -> None:
    inputs = record["inputs"]
    if as_json:
        print(json.dumps(record), flush=True)
    if record["status"] == "failed":
        complain(record["error"])
    elif record["status"] == "ignored":
        if not quiet:
            complain(f"Passed over {record['reason']}")
    elif not (quiet or as_json):
        say(f"{record['status']:8}{', '.join(record['outputs'])}  ({len(inputs)} frame{'s' * (len(inputs) > 1)})")
        for line in inputs if record["status"] == "planned" else record.get("summary", {}).get("notes", ()):
            say(f"          {line}")
