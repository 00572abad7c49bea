"""The merge: its stages, in order."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from burstfuse.align.frames import Aligned, align
from burstfuse.calibrate.frames import Calibration, calibrate
from burstfuse.core import limits
from burstfuse.core.errors import BurstError, wrong_argument
from burstfuse.core.frame import Header
from burstfuse.core.parallel import Progress, Workers
from burstfuse.files.bare import Layout
from burstfuse.files.find import PathLike
from burstfuse.fusion.burst import Burst, read_burst, read_headers, release_spilled
from burstfuse.fusion.finish import finish
from burstfuse.fusion.framing import correct_lens, frame_output, manual_warp, with_lens_profile
from burstfuse.fusion.gather import gather
from burstfuse.fusion.models import ModelChoice, check_model, load_model, model_name
from burstfuse.fusion.options import Options
from burstfuse.fusion.result import Result
from burstfuse.fusion.summarise import movement_notes, summarise
from burstfuse.models.tiling import render
from burstfuse.refine.frames import refine
from burstfuse.samples.geometry import Geometry
from burstfuse.weigh.frames import Weights, weigh


class Prepared(NamedTuple):
    """What is known of a burst before anything is chosen about its picture."""

    burst: Burst
    calibration: Calibration
    frames: Sequence[Aligned]
    weights: Weights


def merge(
    paths_or_burst: PathLike | Iterable[PathLike] | Burst,
    *,
    reference: int | None = None,
    model: ModelChoice = "fast",
    device: str = "auto",
    scale: float = 1.0,
    denoise: float = 1.0,
    sharpen: float | None = None,
    crop: tuple[int, int, int, int] | None = None,
    ca: bool = True,
    distortion: bool | tuple[float, float] = True,
    lens_profile: bool | str = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Merge a burst of raw frames, or develop one, into one clean linear picture.

    Args:
        paths_or_burst: Raw files, a folder or a pattern; or a `Burst`.
        reference: The frame, counted from 0, whose view and exposure the result has. By default the sharpest,
            and in a bracket the sharpest of the middle exposure.
        model: A shipped model's name, a weights file, or a `Renderer` of your own.
        device: "auto", "cpu", "cuda" or "mps".
        scale: From 1 to 3: the output has round(scale * H) x round(scale * W) pixels.
        denoise: From 0 to 2. Below 1 leaves grain; above 1 smooths more.
        sharpen: From 0 to 2: how far to undo the blur of the lens and the sensor. By default `Result.rgb` and the
            linear formats are not sharpened, and developed pictures get 1.
        crop: X, Y, width and height of the part to merge, in sensor pixels of the upright picture.
        ca: Whether to correct lateral chromatic aberration.
        distortion: True applies the DNG's lens warp, False leaves the geometry, (k1, k2) applies that radial model.
        lens_profile: True, or a lens's name, takes distortion, fringes and vignetting from Lensfun's database.
        threads: By default, one for each core.
        progress: Called with a stage's name, its steps done and its steps in all.

    Raises:
        BurstError: For bad input, naming the file, the cause and the remedy.
    """
    options = Options(reference, model, device, scale, denoise, crop, ca, distortion, threads, sharpen, lens_profile)
    if not (progress is None or callable(progress)):
        raise wrong_argument("progress", progress, "a function of a stage, its steps done and its steps in all")
    workers = Workers(threads, progress)
    if isinstance(paths_or_burst, Burst):
        check([frame.header for frame in paths_or_burst.frames], options)
        return run(paths_or_burst, options, workers)
    return run(read(read_headers(paths_or_burst), options, workers), options, workers)


def run(burst: Burst, options: Options, workers: Workers) -> Result:
    """Each step's value can be kept, and the later steps run on it again: the studio previews settings that way."""
    prepared = prepare(burst, options, workers)
    return compose(prepared, lay_out(prepared, options, workers), options, workers)


def prepare(burst: Burst, options: Options, workers: Workers) -> Prepared:
    """From frames to weights."""
    workers.tidy = release_spilled

    burst = with_lens_profile(burst, options.lens_profile)
    calibration = calibrate(burst.frames, options.reference, workers)
    frames = align(calibration.exposures, calibration.references, workers)
    frames = refine(frames, workers)
    weights = weigh(frames, workers)
    return Prepared(burst, calibration, frames, weights)


def lay_out(prepared: Prepared, options: Options, workers: Workers) -> Geometry:
    """Where the reference's sensor lands in the output."""
    reference = prepared.frames[0].exposure
    geometry = frame_output(reference.frame.header, options.crop, options.scale)
    return correct_lens(geometry, reference, options.ca, options.distortion, workers)


def compose(prepared: Prepared, geometry: Geometry, options: Options, workers: Workers) -> Result:
    """From weights to the picture that `geometry` frames."""
    burst, calibration, frames, weights = prepared
    model = load_model(options.model, options.device)
    cloud = gather(weights, geometry, workers)
    rgb = render(model, cloud, workers, options.denoise)
    with workers.timing("finish"):
        summary = summarise(burst, calibration, frames, weights, geometry)
        picture, notes = finish(rgb, weights, geometry, summary.coverage)
    if options.sharpen is not None:
        picture = picture.sharpened(options.sharpen, workers)

    notes = [*summary.notes, *movement_notes(cloud, picture.frame), *notes, *getattr(model, "notes", ())]
    summary = replace(summary, model=model_name(options.model), seconds=workers.seconds, notes=tuple(notes))
    alone = replace(cloud, sources=cloud.sources[:1])
    return Result(**vars(replace(picture, threads=options.threads)), summary=summary, reference_samples=alone)


def read(headers: Sequence[Header], options: Options, workers: Workers, layout: Layout | None = None) -> Burst:
    """Decode the frames, unless their headers show that the merge would fail. Meanwhile the model is loaded."""
    check(headers, options)
    with ThreadPoolExecutor(1) as background:
        loading = background.submit(load_model, options.model, options.device)
        burst = read_burst(headers, layout, workers)
        loading.result()
    return burst


def check(headers: Sequence[Header], options: Options) -> None:
    """Refuse from the headers alone what would fail later."""
    if options.reference is not None and not 0 <= options.reference < len(headers):
        raise BurstError(
            f"Reference {options.reference}: no such frame. Frames count from 0, so give 0 to {len(headers) - 1}."
        )
    header = headers[options.reference or 0]
    limits.check_output_size(header.name, frame_output(header, options.crop, options.scale).size)
    manual_warp(options.distortion)
    check_model(options.model)
