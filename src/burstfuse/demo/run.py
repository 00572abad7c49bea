"""The demo: simulate a burst, merge it from its files, and compare with the truth."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from burstfuse.core.colour import srgb_encode
from burstfuse.core.errors import BurstError
from burstfuse.core.metrics import psnr
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Progress
from burstfuse.core.window import Window
from burstfuse.demo.scene import draw_scene
from burstfuse.files import atomic
from burstfuse.fusion.models import check_model
from burstfuse.fusion.pipeline import merge
from burstfuse.output.report.before import reference_alone
from burstfuse.simulate import shoot

SIZE, MARGIN, FRAMES = (420, 600), 24, 8
NOISE = NoiseModel.of(0.008, 0.015**2)


class Outcome(NamedTuple):
    psnr_before: float
    psnr_after: float
    picture: Path


def run_demo(folder: Path, model: str = "fast", progress: Progress | None = None, *, force: bool = False) -> Outcome:
    """Writes the frames, the merged DNG and a before/after picture into `folder`."""
    check_model(model)
    paths = [folder / "burst" / f"frame_{n}.dng" for n in range(FRAMES)]
    _claim(folder, paths, force)
    rng = np.random.default_rng(0)
    world = shoot.to_camera(draw_scene(SIZE[0] + 2 * MARGIN, SIZE[1] + 2 * MARGIN))
    for n, path in enumerate(paths):
        hand = rng.normal(0, (4, 4, 0.2)) * (n > 0)
        with atomic.replacing(path) as temporary:
            shoot.write_mosaic(temporary, shoot.expose(world, SIZE, NOISE, rng, shift=hand[:2], turn_deg=hand[2]))
    result = merge(paths, reference=0, model=model, progress=progress)
    result.save(folder / "merged.dng", force=True)
    truth, before, after = (
        srgb_encode(rgb @ np.linalg.inv(shoot.SRGB_TO_CAMERA).T)
        for rgb in (
            world[MARGIN:-MARGIN, MARGIN:-MARGIN],
            reference_alone(result, result.reference_samples, Window(0, 0, *SIZE)),
            result.rgb,
        )
    )
    outcome = Outcome(psnr(before, truth), psnr(after, truth), folder / "before_after.png")
    image = Image.fromarray(np.rint(np.hstack([before, np.ones((SIZE[0], 4, 3)), after]) * 255).astype(np.uint8))
    captions = f"One frame: {outcome.psnr_before:.1f} dB", f"{FRAMES} frames merged: {outcome.psnr_after:.1f} dB"
    for left, caption in zip((10, SIZE[1] + 14), captions, strict=True):
        font = ImageFont.load_default(17)
        ImageDraw.Draw(image).text((left, SIZE[0] - 26), caption, "white", font, stroke_width=2, stroke_fill="black")
    with atomic.replacing(outcome.picture) as temporary:
        image.save(temporary, "PNG")
    return outcome


def _claim(folder: Path, frames: list[Path], force: bool) -> None:
    """A folder that the demo has marked is its own to write in again."""
    marker = folder / ".burstfuse-demo"
    if os.path.exists(marker):
        return
    if taken := next(filter(os.path.exists, frames), None):
        raise BurstError(f"{taken}: may be an original raw file, and is never overwritten. Choose another folder.")
    if not force and any(os.path.exists(folder / name) for name in ("merged.dng", "before_after.png")):
        raise BurstError(f"{folder}: holds files that the demo would replace. Choose another folder, or pass --force.")
    with atomic.replacing(marker):
        pass
