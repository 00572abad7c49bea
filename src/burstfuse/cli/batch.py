"""`burstfuse batch`."""

import json
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from burstfuse.cli import parameters as p
from burstfuse.cli.console import complain, progress_bar, say
from burstfuse.core.extras import require


class Format(StrEnum):
    DNG, TIF, PNG, JPG = "dng", "tif", "png", "jpg"


def batch(
    folder: Annotated[Path, Argument(help="A shoot; its sub-folders are searched too.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="Where to write.", show_default="beside the frames"),
    ] = None,
    formats: Annotated[list[Format] | None, Option("--format", help="May be repeated.", show_default="dng")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show how the files are grouped.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one line of JSON for each burst.")] = False,
    gap: Annotated[float, Option(min=0, metavar="SECONDS", help="The longest pause within a burst.")] = 2,
    min_frames: Annotated[int, Option(min=1, metavar="N", help="Pass over shorter bursts.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    reference: p.Reference = None,
    model: p.Model = "fast",
    device: p.DeviceChoice = p.Device.AUTO,
    threads: p.Threads = None,
    force: p.Force = False,
    keep_private: p.KeepPrivate = False,
    quiet: p.Quiet = False,
    scale: p.Scale = 1,
    denoise: p.Denoise = 1,
    crop: p.Crop = None,
    no_ca: p.NoFringes = False,
    distortion: p.Distortion = None,
    no_distortion: p.NoDistortion = False,
    cfa: p.Cfa = None,
    black: p.Black = None,
    white: p.White = None,
) -> None:
    """Find every burst in a folder and merge each. Run it again to go on where it stopped."""
    from burstfuse.files.find import as_path

    folder, output = as_path(folder), as_path(output or folder)
    if scheduler:  # the workers have folders of their own
        require("cluster", "--scheduler")
        folder, output = folder.resolve(), output.resolve()
        model = str(Path(model).resolve()) if Path(model).is_file() else model
    options = p.options(
        reference, model, device, threads, p.picture(scale, denoise, crop, no_ca, distortion, no_distortion)
    )
    layout = p.layout(cfa, black, white)
    from burstfuse.batch import grouping, jobs, runners
    from burstfuse.batch.search import search
    from burstfuse.core.parallel import Workers
    from burstfuse.fusion.models import check_model, load_model

    check_model(model)
    if not (dry_run or scheduler):
        load_model(model, options.device)  # what no burst could merge with is refused once
    suffixes = tuple(dict.fromkeys(f".{name}" for name in formats or [Format.DNG]))
    counts: Counter[str] = Counter()
    with progress_bar(quiet) as progress:
        found = search(folder, bare=layout is not None)
        bursts, unreadable = grouping.find_bursts(found.frames, layout, gap, Workers(threads, progress))
        planned = jobs.plan(bursts, folder, output, jobs.Settings(options, layout, suffixes, force, keep_private))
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
            counts[str(record["status"])] += 1
            _tell(record, as_json, quiet)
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
