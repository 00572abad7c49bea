"""Parameters that several commands share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer
from typer import Argument, Option

from burstfuse.core.errors import BurstError

if TYPE_CHECKING:
    from burstfuse.files.bare import Layout
    from burstfuse.fusion.options import Options
    from burstfuse.output.development import Development


class Device(StrEnum):
    AUTO, CPU, CUDA, MPS = "auto", "cpu", "cuda", "mps"


Command = Callable[..., None]
PICTURE, LENS, DEVELOPING = "The picture", "The lens", "Developing a JPEG, PNG, TIFF or OpenEXR picture"
DNG, BARE = "The DNG", "Bare mosaics in TIFF or PNG"
_picture, _lens, _developing = (partial(Option, rich_help_panel=panel) for panel in (PICTURE, LENS, DEVELOPING))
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
Compact = Annotated[bool, Option("--compact", help="Smaller, and rounded well within its noise.", rich_help_panel=DNG)]
Sidecar = Annotated[bool, Option("--sidecar", help="Add an .xmp with darktable's tone curve.", rich_help_panel=DNG)]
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


def layout(cfa: Cfa = None, black: Black = None, white: White = None) -> "Layout | None":
    from burstfuse.files.bare import Layout

    if cfa is None and (black is not None or white is not None):
        raise BurstError(
            "--black and --white describe bare mosaics, and raw files know their own. Add --cfa, or drop them."
        )
    return None if cfa is None else Layout(cfa, numbers(black or "0", float, "--black"), white)


def options(
    reference: Reference = None,
    model: Model = "fast",
    device: DeviceChoice = Device.AUTO,
    threads: Threads = None,
    scale: Annotated[float, _picture(metavar="S", help="Enlarge by 1 to 3, using the burst's detail.")] = 1,
    denoise: Annotated[float, _picture(metavar="0..2", help="Less leaves grain; more smooths.")] = 1,
    sharpen: Annotated[
        float | None,
        _picture(metavar="0..2", help="Undo the lens's blur.", show_default="1, but 0 in linear files"),
    ] = None,
    crop: Annotated[
        str | None, _picture(metavar="X,Y,W,H", help="Merge only this part of the upright picture.")
    ] = None,
    lens_profile: Annotated[
        bool, _lens("--lens-profile", help="Correct distortion, fringes and vignetting from Lensfun.")
    ] = False,
    lens: Annotated[str | None, _lens(metavar="NAME", help="Use the profile of this lens.")] = None,
    no_ca: Annotated[bool, _lens("--no-ca", help="Leave colour fringes as they are.")] = False,
    distortion: Annotated[str | None, _lens(metavar="K1,K2", help="Correct this radial distortion.")] = None,
    no_distortion: Annotated[bool, _lens("--no-distortion", help="Leave distortion to the editor.")] = False,
) -> "Options":
    """How to merge. Also gives OpenCV's threads over to ours."""
    import cv2

    from burstfuse.fusion.options import Options

    cv2.setNumThreads(1)
    if distortion and no_distortion:
        raise BurstError("--distortion and --no-distortion contradict each other. Give one of them.")
    return Options(
        reference=reference,
        model=model,
        device=str(device),
        threads=threads,
        scale=scale,
        denoise=denoise,
        sharpen=sharpen,
        crop=numbers(crop, int, "--crop", 4) if crop else None,
        lens_profile=lens_profile if lens is None else lens,
        ca=not no_ca,
        distortion=numbers(distortion, float, "--distortion", 2) if distortion else not no_distortion,
    )


def development(
    exposure: Annotated[
        str, _developing(metavar="EV|auto", help="Stops over the exposure as shot; auto lifts a dark picture.")
    ] = "auto",
    white_balance: Annotated[
        str, _developing(metavar="LIGHT", help="as-shot, auto, or kelvin and perhaps a tint: 5500,10.")
    ] = "as-shot",
    look: Annotated[
        str, _developing(metavar="NAME", help="standard; plain, with no tone curve; or linear, as floats in a TIFF.")
    ] = "standard",
    quality: Annotated[int, _developing(metavar="1..100", help="Of a JPEG.")] = 95,
    size: Annotated[int | None, _developing(metavar="PIXELS", help="Reduce the longer side to this.")] = None,
) -> "Development":
    from burstfuse.output.development import Development

    return Development(_numbers_or_word(exposure), _numbers_or_word(white_balance), look, quality, size)


def _numbers_or_word(text: str) -> Any:
    try:
        first, *more = map(float, text.split(","))
    except ValueError:
        return text
    return (first, *more) if more else first


class Writing(NamedTuple):
    force: Force = False
    keep_private: KeepPrivate = False
    compact: Compact = False
    sidecar: Sidecar = False


def with_groups(command: Command) -> Command:
    """Declares shared options once: a keyword of `command` that is named below stands for its maker's parameters."""
    makers: dict[str, Callable[..., Any]] = {
        "options": options,
        "writing": Writing,
        "development": development,
        "layout": layout,
    }
    groups = {name: inspect.signature(maker).parameters for name, maker in makers.items()}
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, own in inspect.signature(command).parameters.items()
        for parameter in groups.get(name, {name: own}).values()
    ]

    @wraps(command)
    def gathered(**values: Any) -> None:
        made = {name: makers[name](**{key: values.pop(key) for key in group}) for name, group in groups.items()}
        command(**values, **made)

    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered
