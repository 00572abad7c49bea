"""The merge: read, calibrate, align, weigh, reconstruct, finish."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from burstfuse.calibrate.noise import cut_level, undo_cut
from burstfuse.core import limits
from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Header
from burstfuse.core.parallel import Progress, Workers
from burstfuse.files.bare import Layout
from burstfuse.files.find import PathLike
from burstfuse.fusion import models
from burstfuse.fusion.assemble import assemble, plan_geometry
from burstfuse.fusion.burst import Burst, read_burst, read_headers, release_spilled
from burstfuse.fusion.options import Options
from burstfuse.fusion.result import Result
from burstfuse.fusion.summarise import summarise
from burstfuse.models import tiling
from burstfuse.output import finish


def merge(
    paths_or_burst: PathLike | Iterable[PathLike] | Burst,
    *,
    reference: int | None = None,
    model: str | os.PathLike[str] = "fast",
    device: str = "auto",
    scale: float = 1.0,
    denoise: float = 1.0,
    crop: tuple[int, int, int, int] | None = None,
    ca: bool = True,
    distortion: bool | tuple[float, float] = True,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Merge a burst of raw frames, or develop one, into one clean linear picture.

    Args:
        paths_or_burst: Raw files, a folder or a pattern; or a `Burst`.
        reference: The frame, counted from 0, whose view and exposure the result has. By default the sharpest,
            and in a bracket the sharpest of the middle exposure.
        model: A shipped model's name, or a weights file.
        device: "auto", "cpu", "cuda" or "mps".
        scale: From 1 to 3: the output has round(scale * H) x round(scale * W) pixels.
        denoise: From 0 to 2. Below 1 leaves grain; above 1 smooths more.
        crop: X, Y, width and height of the part to merge, in sensor pixels of the upright picture.
        ca: Whether to correct lateral chromatic aberration.
        distortion: True applies the DNG's lens warp, False leaves the geometry, (k1, k2) applies that radial model.
        threads: By default, one for each core.
        progress: Called with a stage's name, its steps done and its steps in all.

    Raises:
        BurstError: For bad input, naming the file, the cause and the remedy.
    """
    options = Options(reference, model, device, scale, denoise, crop, ca, distortion, threads)
    source = paths_or_burst if isinstance(paths_or_burst, Burst) else read_headers(paths_or_burst)
    return run(source, options, Workers(threads, progress))


def run(source: Burst | Sequence[Header], options: Options, workers: Workers, layout: Layout | None = None) -> Result:
    check([frame.header for frame in source.frames] if isinstance(source, Burst) else source, options)
    with ThreadPoolExecutor(1) as background:  # PyTorch takes a second to import
        loading = background.submit(models.load_model, options.model, options.device)
        burst = source if isinstance(source, Burst) else read_burst(source, layout, workers)
        workers.tidy = release_spilled
        if loading.done():
            loading.result()  # bad weights should not cost the user the alignment
        scene = assemble(burst, options, workers)
        model, device = loading.result()
    cloud = replace(scene.cloud, noise=scene.cloud.noise.louder(max(options.denoise, 1)))
    rgb = tiling.render(model, cloud, device, workers, grain=max(1 - options.denoise, 0))
    with workers.timing("finish"):
        frame = scene.frames[0].exposure.frame
        if frame.monochrome:
            rgb[:] = rgb.mean(2, keepdims=True)
        brightest = max((registered.exposure for registered in scene.frames), key=lambda exposure: exposure.light)
        if (floor := cut_level(brightest.frame)) is not None:  # that frame all but makes the shadows
            undo_cut(rgb, brightest.noise, floor / brightest.light, brightest.frame.levels.step * brightest.gain)
        neutral, note = finish.white_balance(frame, rgb)
        shading = finish.shading_gains(frame.lens, scene.geometry)
        finish.mend_highlights(rgb, neutral, scene.range, shading, scene.geometry)
        finish.correct_shading(rgb, shading)
        summary = summarise(burst, scene, options, workers.seconds, [note] if note else [])
    return Result(rgb, neutral, summary, frame, scene.geometry, replace(cloud, sources=cloud.sources[:1]), options)


def check(headers: Sequence[Header], options: Options) -> None:
    """Refuse from the headers alone what would fail later."""
    if options.reference is not None and not 0 <= options.reference < len(headers):
        raise BurstError(
            f"Reference {options.reference}: no such frame. Frames count from 0, so give 0 to {len(headers) - 1}."
        )
    header = headers[options.reference or 0]
    limits.check_output_size(header.name, plan_geometry(header, options).size)
    models.check_model(options.model)
