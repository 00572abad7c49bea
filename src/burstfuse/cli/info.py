"""`burstfuse info`."""

from typing import TYPE_CHECKING

import typer

from burstfuse.cli import parameters as p
from burstfuse.cli.console import complain, say
from burstfuse.core.errors import BurstError

if TYPE_CHECKING:
    from burstfuse.core.frame import Frame

ORIENTATIONS = ("upright", "mirrored", "upside down", "mirrored, upside down", "mirrored, portrait", "portrait")


def info(files: p.Files, cfa: p.Cfa = None, black: p.Black = None, white: p.White = None) -> None:
    """Show what is read from each file, and whether the files can merge."""
    from burstfuse.core import limits
    from burstfuse.files.find import find_frames
    from burstfuse.files.read import read_frame
    from burstfuse.fusion.burst import Burst

    layout = p.layout(cfa, black, white)
    paths = find_frames(files, bare=layout is not None)
    limits.check_frame_count(str(paths[0].parent), len(paths))
    first, problems = None, []
    for index, path in enumerate(paths):
        try:
            frame = read_frame(path, layout)
            say(f"{index}: {path}")
            for name, value in _facts(frame).items():
                say(f"     {name:14}{value}")
            first = first or frame
            Burst((first, frame))
        except BurstError as error:
            problems.append(str(error))
    if not problems:
        say("This file can merge, as a burst of one." if len(paths) == 1 else f"These {len(paths)} files can merge.")
        return
    say("These files cannot merge.")
    for problem in problems:
        complain(problem)
    raise typer.Exit(1)


def _profile(frame: "Frame") -> str:
    from burstfuse.files import lensfun

    try:
        found = lensfun.corrections(frame)
    except BurstError as error:
        return "none: " + str(error).removeprefix(f"{frame.header.name}: ")
    has = {"distortion": found.warp, "fringes": found.warp and found.warp.corrects_fringes, "vignetting": found.shading}
    return f"{found.profile} ({', '.join(name for name, present in has.items() if present) or 'empty'})"


def _facts(frame: "Frame") -> dict[str, str]:
    from burstfuse.calibrate.noise import noise_models
    from burstfuse.files import ifd
    from burstfuse.fusion.burst import pattern_name

    header, levels, lens, neutral = frame.header, frame.levels, frame.lens, frame.metadata.neutral
    (noise,) = noise_models([frame])
    orientation = ORIENTATIONS[header.orientation - 1 - 2 * (header.orientation > 6)]
    corrections = {
        "shading": lens.shading,
        "distortion": lens.warp or lens.other_warps,
        "bad pixels": len(frame.bad_pixels),
    }
    clipped, source = (levels.counts >= levels.clip).mean(), "as stated" if frame.noise else "estimated"
    facts = {
        "camera": header.camera or "unknown",
        "sensor": f"{header.size[1]} x {header.size[0]}, {pattern_name(frame)}, {orientation}",
        "lens": ifd.text(frame.metadata.exif, ifd.Code.LENS_MODEL) or "unknown",
        "lens profile": _profile(frame),
        "settings": str(header.settings) or "unknown",
        "taken": f"{header.time:%Y-%m-%d %H:%M:%S}" if header.time else "unknown",
        "levels": f"{levels.span / levels.step:.0f} from black to white, {clipped:.2%} clipped",
        "white balance": "none"
        if neutral is None
        else "gains " + " ".join(f"{gain:.2f}" for gain in neutral[1] / neutral),
        "noise": f"variance = {noise.shot[1]:.3g} x + {noise.read[1]:.3g}, {source}",
        "corrections": ", ".join(name for name, present in corrections.items() if present) or "none",
    }
    return facts | ({"notes": " ".join(frame.notes)} if frame.notes else {})
