"""The settings on offer. The page's controls, the merge's options and the equivalent command all come from here."""

import shlex
import subprocess
import sys
from dataclasses import asdict, dataclass, fields
from typing import Any

from burstfuse.batch.jobs import PAGE, Job, Settings
from burstfuse.core.errors import BurstError, wrong_argument
from burstfuse.fusion.options import LARGEST_SCALE, MOST_DENOISE, MOST_SHARPEN, Options
from burstfuse.output.development import USUAL, Development

Values = dict[str, Any]  # by a control's name; what is missing is at its default
DETAIL, DEVELOP, LENS, SIZE = "Detail", "Develop", "Lens", "Size"


@dataclass(frozen=True)
class Slider:
    least: float
    most: float
    step: float
    start: float = 0  # where it stands while a named choice is in force
    label: str = ""
    unit: str = ""


@dataclass(frozen=True)
class Control:
    """Its value is one of its `choices`, or the number of its one slider, or a list with one for each slider."""

    name: str  # of the field in `Options` or `Development`, and of the command's option
    label: str
    group: str
    hint: str
    choices: tuple[tuple[str, Any], ...] = ()  # label and value
    sliders: tuple[Slider, ...] = ()
    text: str = ""  # if it also takes any text: the command's option for that


ON_OFF = ("On", True), ("Off", False)
CONTROLS = (
    Control("denoise", "Denoise", DETAIL, "Less leaves grain; more smooths.", (), (Slider(0, MOST_DENOISE, 0.05),)),
    Control(
        "sharpen",
        "Sharpen",
        DETAIL,
        "Undoes the lens's blur. Auto is 1 for a JPEG, TIFF or PNG, and leaves a DNG to your editor.",
        (("Auto", None),),
        (Slider(0, MOST_SHARPEN, 0.05, 1),),
    ),
    Control(
        "model",
        "Method",
        DETAIL,
        "The network is cleanest. The other two are classic methods, with nothing learned.",
        (("Network", "fast"), ("Wronski", "wronski"), ("Average", "average")),
    ),
    Control(
        "exposure",
        "Exposure",
        DEVELOP,
        "Stops over the exposure as shot. Auto lifts a dark picture.",
        (("Auto", "auto"),),
        (Slider(-5, 5, 0.1, unit=" EV"),),
    ),
    Control(
        "white_balance",
        "White",
        DEVELOP,
        "The colour of the light.",
        (("As shot", "as-shot"), ("Auto", "auto")),
        (Slider(2000, 12000, 50, 5500, "Kelvin"), Slider(-100, 100, 1, 0, "Tint")),
    ),
    Control("look", "Look", DEVELOP, "Plain has no tone curve.", (("Standard", "standard"), ("Plain", "plain"))),
    Control(
        "lens_profile",
        "Profile",
        LENS,
        "Distortion, fringes and vignetting from Lensfun's database. Name the lens if the file does not.",
        ON_OFF,
        text="lens",
    ),
    Control("ca", "Remove fringes", LENS, "Lateral chromatic aberration, measured from the picture.", ON_OFF),
    Control(
        "distortion",
        "Distortion",
        LENS,
        "Correct it as the file or the profile says, leave it to the editor, or give a radial model.",
        (("Auto", True), ("Off", False)),
        (Slider(-0.15, 0.15, 0.005, label="K1"), Slider(-0.05, 0.05, 0.005, label="K2")),
    ),
    Control("crop", "Crop", SIZE, "Zoom in on a part, and merge only that.", (("None", None),)),
    Control(
        "scale",
        "Enlarge",
        SIZE,
        "Uses the detail that lies between the frames' pixels.",
        sliders=(Slider(1, LARGEST_SCALE, 0.25, unit="\N{MULTIPLICATION SIGN}"),),
    ),
    Control(
        "size",
        "Longer side",
        SIZE,
        "Reduces a JPEG, TIFF or PNG.",
        (("Full", None),),
        (Slider(512, 8192, 128, 8192, unit=" px"),),
    ),
    Control("quality", "JPEG quality", SIZE, "The preview is not compressed.", sliders=(Slider(50, 100, 1),)),
)
SWITCHES = {  # of `Settings`, which hold for all bursts
    "compact": "Smaller DNG",
    "sidecar": "Sidecar with darktable's tone curve",
    "keep_private": "Location and serials in every format",
}
DEFAULTS = vars(Options()) | vars(USUAL)


def described() -> list[dict[str, Any]]:
    return [asdict(control) | {"default": DEFAULTS[control.name]} for control in CONTROLS]


def settings(values: Values, reference: int | None = None, **writing: Any) -> Settings:
    """Text has to be one of the named choices, so that the page can name no file to be read as a model."""
    known = {control.name: control for control in CONTROLS}
    for name, value in values.items():
        if not (control := known.get(name)):
            raise BurstError(f"{name}: no such setting. Give one of {', '.join(known)}.")
        if isinstance(value, str) and not control.text and value not in [choice for _, choice in control.choices]:
            raise wrong_argument(name, value, "a value that the page offers")
    merging, developing = ({f.name: values[f.name] for f in fields(k) if f.name in values} for k in (Options, USUAL))
    return Settings(Options(reference, **merging), development=Development(**developing), **writing)


def command(job: Job) -> str:
    """What to type for the same files."""
    chosen = job.settings
    words = ["burstfuse", "merge", *(header.name for header in job.headers)]
    for path in job.outputs:
        words += ["--report" if path.suffix == PAGE else "-o", str(path)]
    texts = {control.name: control.text for control in CONTROLS if control.text}
    for name, value in (vars(chosen.options) | vars(chosen.development)).items():
        if value != DEFAULTS[name]:
            words.append(_flag(texts.get(name, name) if isinstance(value, str) else name, value))
    words += [_flag(name, True) for name in SWITCHES if getattr(chosen, name)]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _flag(name: str, value: object) -> str:
    name = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"
