"""Parameters that several commands share."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from burstfuse.core.errors import BurstError

if TYPE_CHECKING:
    from burstfuse.files.bare import Layout
    from burstfuse.fusion.options import Options


class Device(StrEnum):
    AUTO, CPU, CUDA, MPS = "auto", "cpu", "cuda", "mps"


PICTURE, BARE = "The picture", "Bare mosaics in TIFF or PNG"
Files = Annotated[list[Path], Argument(metavar="FILES_OR_FOLDER", help="The raw frames of one burst.", readable=False)]
Reference = Annotated[
    int | None, Option(metavar="N", help="The frame whose view is kept, counted from 0.", show_default="the sharpest")
]
Model = Annotated[str, Option(metavar="NAME_OR_FILE", help="fast, ckn, bpn, wronski, average, or a weights file.")]
DeviceChoice = Annotated[Device, Option(help="Where the network runs.")]
Threads = Annotated[int | None, Option(min=1, metavar="N", help="Threads to use.", show_default="one a core")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only errors.")]
Force = Annotated[bool, Option("--force", help="Replace outputs that exist.")]
KeepPrivate = Annotated[bool, Option("--keep-private", help="Keep GPS and serial numbers in JPEG, PNG and TIFF too.")]
Scale = Annotated[
    float, Option(metavar="S", help="Enlarge by 1 to 3, using the burst's detail.", rich_help_panel=PICTURE)
]
Denoise = Annotated[float, Option(metavar="0..2", help="Less leaves grain; more smooths.", rich_help_panel=PICTURE)]
Crop = Annotated[
    str | None, Option(metavar="X,Y,W,H", help="Merge only this part of the upright picture.", rich_help_panel=PICTURE)
]
NoFringes = Annotated[bool, Option("--no-ca", help="Leave colour fringes as they are.", rich_help_panel=PICTURE)]
Distortion = Annotated[
    str | None, Option(metavar="K1,K2", help="Correct this radial distortion.", rich_help_panel=PICTURE)
]
NoDistortion = Annotated[
    bool, Option("--no-distortion", help="Leave the DNG's lens warp to the editor.", rich_help_panel=PICTURE)
]
Cfa = Annotated[
    str | None, Option(metavar="PATTERN", help="RGGB, BGGR, GRBG, GBRG, xtrans or mono.", rich_help_panel=BARE)
]
Black = Annotated[
    str | None,
    Option(metavar="LEVEL", help="One level, or one a site: 64,63,63,64.", show_default="0", rich_help_panel=BARE),
]
White = Annotated[
    float | None,
    Option(metavar="LEVEL", help="The level of saturation.", show_default="from the data", rich_help_panel=BARE),
]


def numbers(text: str, kind: Callable[[str], Any], name: str, count: int | None = None) -> Any:
    """A tuple from a list with commas."""
    try:
        values = tuple(map(kind, text.split(",")))
    except ValueError:
        values = ()
    if not values or len(values) != (count or len(values)):
        what = "whole numbers" if kind is int else "numbers"
        raise typer.BadParameter(f"give {count or 'the'} {what} with commas between them.", param_hint=name)
    return values


def layout(cfa: str | None, black: str | None, white: float | None) -> "Layout | None":
    from burstfuse.files.bare import Layout

    if cfa is None and (black is not None or white is not None):
        raise BurstError(
            "--black and --white describe bare mosaics, and raw files know their own. Add --cfa, or drop them."
        )
    return None if cfa is None else Layout(cfa, numbers(black or "0", float, "--black"), white)


def picture(
    scale: float, denoise: float, crop: str | None, no_ca: bool, distortion: str | None, no_distortion: bool
) -> "Options":
    """The choices of the panel PICTURE."""
    from burstfuse.fusion.options import Options

    if distortion and no_distortion:
        raise BurstError("--distortion and --no-distortion contradict each other. Give one of them.")
    return Options(
        scale=scale,
        denoise=denoise,
        crop=numbers(crop, int, "--crop", 4) if crop else None,
        ca=not no_ca,
        distortion=numbers(distortion, float, "--distortion", 2) if distortion else not no_distortion,
    )


def options(reference: int | None, model: str, device: Device, threads: int | None, chosen: "Options") -> "Options":
    """`chosen`, and how to merge. Also gives OpenCV's threads over to ours."""
    import cv2

    cv2.setNumThreads(1)
    return replace(chosen, reference=reference, model=model, device=str(device), threads=threads)
