"""One self-contained web page about a merge. It names no folder, place or serial number."""

import base64
from collections.abc import Iterable
from html import escape
from pathlib import Path
from string import Template

import cv2
import numpy as np

from burstfuse.core.tags import Tags
from burstfuse.core.window import Window
from burstfuse.files import ifd
from burstfuse.files.ifd import Code
from burstfuse.output.development import Development
from burstfuse.output.picture import Picture, resized
from burstfuse.output.report.before import reference_alone
from burstfuse.output.summary import FrameSummary, Summary
from burstfuse.samples.cloud import Cloud
from burstfuse.samples.geometry import upright

COMPARED = 2000  # longest side of the part that is shown at 100%
OVERVIEW = 900
THUMBNAIL = 320  # for the page of a whole batch


def render(result: Picture, summary: Summary, reference: Cloud, development: Development, own: Tags) -> str:
    """`own` says what made the picture."""
    header, look = result.frame.header, result.look(development)
    height, width = result.rgb.shape[:2]
    window = Window(
        max(height - COMPARED, 0) // 2, max(width - COMPARED, 0) // 2, min(height, COMPARED), min(width, COMPARED)
    )
    shrink = min(1, OVERVIEW / max(height, width))
    overview = cv2.resize(
        result.rgb, [max(1, round(n * shrink)) for n in (width, height)], interpolation=cv2.INTER_AREA
    )
    coverage = result.geometry.from_sensor(summary.coverage, (len(overview), overview.shape[1]))
    whole = look.apply(overview, box=result.box(Window(0, 0, height, width)))
    pictures = {
        "after": look.apply(result.rgb[window.divided(1)], box=result.box(window)),
        "before": look.apply(reference_alone(result, reference, window), box=result.box(window)),
        "overview": whole,
        "thumbnail": resized(whole, result.shown_size(THUMBNAIL)),
        "coverage": _heat(coverage / summary.frames_used),
    }
    notes = summary.notes
    for frame in sorted(summary.frames, key=lambda frame: -len(frame.name)):
        notes = tuple(note.replace(frame.name, _name(frame)) for note in notes)
    slowest = max(summary.seconds.values())
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        {name: _data_url(upright(picture, header.orientation)) for name, picture in pictures.items()},
        scale=_data_url(_heat(np.linspace(0, 1, 256)[None])),
        software=escape(ifd.text(own, Code.SOFTWARE)),
        description=escape(ifd.text(own, Code.DESCRIPTION)),
        title=escape(_name(summary.frames[summary.reference])),
        subtitle=escape(
            f"{summary.frames_used} of {len(summary.frames)} frames merged into {width} x {height} pixels "
            f"with the model {summary.model}"
        ),
        notes="".join(f'<p class="note">{escape(note)}</p>' for note in notes),
        used=summary.frames_used,
        frames="\n".join(_frame_row(index, frame) for index, frame in enumerate(summary.frames)),
        facts="".join(_row([escape(name), escape(value)]) for name, value in _facts(result, summary).items()),
        times="".join(_row([stage, _meter(s / slowest, f"{s:.2f} s")]) for stage, s in summary.seconds.items()),
    )


def _facts(result: Picture, summary: Summary) -> dict[str, str]:
    header = result.frame.header
    shot, read = summary.noise
    red, blue = summary.fringes_px
    source = "estimated" if summary.noise_estimated else "as stated"
    warp = result.geometry.warp
    fringes = f"red moved {red:+.2f} px and blue {blue:+.2f} px in the corners" if red or blue else "none corrected"
    if warp and warp.corrects_fringes:
        fringes = "corrected as the lens's tags or profile say"
    return {
        "Camera": header.camera or "unknown",
        "Settings": str(header.settings) or "unknown",
        "Noise model": f"variance = {shot:.3g} x + {read:.3g}, {source}",
        "Noise of one frame": f"{100 * (shot * 0.18 + read) ** 0.5 / 0.18:.1f}% of mid-grey",
        "Colour fringes": fringes,
        "Distortion": "corrected" if summary.distortion_corrected else "left as it is",
        "Lens profile": result.frame.lens.profile or "none",
        "Hot and dead pixels": f"{summary.defects} left out",
    }


def _frame_row(index: int, frame: FrameSummary) -> str:
    cells = [str(index), escape(_name(frame)), frame.status, _meter(frame.used, f"{frame.used:.0%}")]
    motion = [
        f"{frame.stops:+.2f} EV",
        "{:+.2f}, {:+.2f} px".format(*frame.shift_px),
        f"{frame.rotation_deg:+.2f}°",
        f"{frame.local_motion_px:.2f} px",
    ]
    return _row(cells + (motion if frame.status in ("merged", "blurred") else [""] * len(motion)))


def _name(frame: FrameSummary) -> str:
    return frame.path.name if frame.path else frame.name


def _row(cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def _meter(share: float, text: str) -> str:
    return f'<meter value="{share:.3f}"></meter>{text}'


def _heat(shares: np.ndarray) -> np.ndarray:
    return cv2.applyColorMap((shares.clip(0, 1) * 255).astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1]


def _data_url(rgb: np.ndarray) -> str:
    full_chroma = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    _, encoded = cv2.imencode(
        ".jpg", np.ascontiguousarray(rgb[..., ::-1]), [cv2.IMWRITE_JPEG_QUALITY, 93, *full_chroma]
    )
    return "data:image/jpeg;base64," + base64.b64encode(encoded.data).decode()
