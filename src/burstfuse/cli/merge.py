"""`burstfuse merge` and `burstfuse demo`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from burstfuse.cli import parameters as p
from burstfuse.cli.console import progress_bar, say

if TYPE_CHECKING:
    from burstfuse.files.bare import Layout
    from burstfuse.fusion.options import Options
    from burstfuse.output.development import Development


@p.with_groups
def merge(
    files: p.Files,
    output: Annotated[
        list[Path] | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .dng, .tif, .png, .jpg or .exr; may be repeated.",
            show_default="a DNG beside the first frame",
        ),
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page about the merge.")] = None,
    quiet: p.Quiet = False,
    *,
    options: "Options",
    writing: p.Writing,
    development: "Development",
    layout: "Layout | None",
) -> None:
    """Merge one burst, or one raw, into a linear DNG or a finished picture."""
    start = time.perf_counter()
    from burstfuse.core.parallel import Workers
    from burstfuse.files.find import as_path
    from burstfuse.fusion import pipeline
    from burstfuse.fusion.burst import read_headers
    from burstfuse.fusion.result import REPORT_FORMATS, check_output
    from burstfuse.output.pictures import check_format

    headers = read_headers(files, layout)
    first, inputs = Path(headers[0].name), [header.path for header in headers]
    outputs = list(dict.fromkeys(map(as_path, output or [first.with_name(f"{first.stem}_merged.dng")])))
    for path in outputs:
        check_format(path, development)
        check_output(path, inputs, force=writing.force)
    if report:
        check_output(as_path(report), inputs, force=writing.force, formats=REPORT_FORMATS)
    with progress_bar(quiet) as progress:
        workers = Workers(options.threads, progress)
        result = pipeline.run(pipeline.read(headers, options, workers, layout), options, workers)
        workers.each("write", lambda path: result.save(path, development=development, **writing._asdict()), outputs)
        if report:
            result.save_report(report, force=writing.force, development=development)
    if quiet:
        return
    summary, (height, width) = result.summary, result.rgb.shape[:2]
    seconds = time.perf_counter() - start
    say(f"Merged {summary.frames_used} of {len(headers)} frames into {width} x {height} in {seconds:.1f} s.")
    for line in summary.lines():
        say(f"  {line}")
    for path in outputs + ([report] if report else []):
        say(f"Wrote {path}")


def demo(
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where to write.")] = Path(
        "burstfuse-demo"
    ),
    model: p.Model = "fast",
    force: p.Force = False,
) -> None:
    """Simulate a noisy burst, merge it, and write a before/after picture."""
    from burstfuse.demo.run import run_demo

    with progress_bar() as progress:
        outcome = run_demo(output, model, progress, force=force)
    say(f"PSNR of one frame, demosaicked: {outcome.psnr_before:.2f} dB")
    say(f"PSNR of the merged burst:       {outcome.psnr_after:.2f} dB")
    say(f"Wrote {outcome.picture}, with the frames and the merged DNG beside it.")
