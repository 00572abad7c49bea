"""One sheet about one pixel."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Header
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.files.bare import Layout
from burstfuse.fusion import pipeline
from burstfuse.fusion.models import ModelChoice, load_model
from burstfuse.fusion.options import Options
from burstfuse.models.fast import FastRenderer
from burstfuse.models.renderer import Renderer, with_context
from burstfuse.models.tiling import MULTIPLE
from burstfuse.research.kernels.panels import (
    PANEL,
    Panel,
    draw_sheet,
)
from burstfuse.research.kernels.samples import weight_panels
from burstfuse.samples.cloud import Cloud
from burstfuse.samples.geometry import sensor_window

SURROUNDINGS = 18  # pixels on each side that are shown
CONTEXT = 32  # and that the model sees


def explain_pixel(headers: Sequence[Header], layout: Layout | None, options: Options, x: int, y: int) -> Image.Image:
    """A sheet about the pixel at (x, y) of the upright picture."""
    pipeline.check(headers, options)
    header = headers[options.reference or 0]
    pixel = sensor_window(header.name, (x, y, 1, 1), header.size, header.orientation)
    model, panels = _drawable(options.model)
    keeper = _CloudKeeper()
    result = pipeline.run(pipeline.read(headers, options, Workers(), layout), replace(options, model=keeper), Workers())
    cloud, whole = keeper.cloud, pixel.grown(SURROUNDINGS)
    around = whole.overlap(cloud.window)
    rgb = model.render(cloud, around)
    square = np.zeros((whole.height, whole.width, 3), np.uint8)
    square[around.within(whole)] = result.look().apply(rgb, box=result.box(around))
    scene = Image.fromarray(square).resize((PANEL, PANEL), Image.Resampling.NEAREST)
    half = PANEL / whole.width / 2 + 1
    ImageDraw.Draw(scene).rectangle([PANEL / 2 - half] * 2 + [PANEL / 2 + half] * 2, outline="yellow", width=2)
    rows = panels(model, cloud, with_context(pixel, cloud, CONTEXT, MULTIPLE), pixel)
    rows[0].insert(0, ("The pixel, in the sensor's orientation", scene))
    return draw_sheet(rows)


class _CloudKeeper:
    """A model that draws nothing, and keeps what the merge gave it."""

    def render(self, cloud: Cloud, window: Window) -> np.ndarray:
        self.cloud = cloud
        return np.zeros((window.height, window.width, 3), np.float32)


def _drawable(choice: ModelChoice) -> tuple[Renderer, Callable[[Renderer, Cloud, Window, Window], list[list[Panel]]]]:
    model = load_model(choice, "cpu")
    if isinstance(model, FastRenderer):
        return model.unquantised(), weight_panels  # rounding hides small changes
    if getattr(model, "architecture", None) not in ("ckn", "bpn"):
        raise BurstError(f"{choice}: its kernels cannot be drawn. Use fast, ckn or bpn.")
    from burstfuse.research.kernels.papers import paper_panels

    return model, paper_panels
