"""How much each sample counts for a pixel, found by nudging it."""

from dataclasses import replace

import numpy as np
from PIL import Image

from burstfuse.core.window import Window
from burstfuse.models.renderer import Renderer
from burstfuse.research.kernels.panels import NAMES, PANEL, Panel, draw_dots
from burstfuse.samples.cloud import Cloud, Points
from burstfuse.samples.scattered import Scattered

REACH = 5  # pixels around the fast model's pixel whose samples are shown
MOST_SAMPLES = 600


def sample_weights(model: Renderer, cloud: Cloud, context: Window, pixel: Window) -> tuple[Points, np.ndarray]:
    """The samples near `pixel`, placed relative to it, and (N, 3): how much of a change in each reaches its colours."""
    parts = [source.points(context) for source in cloud.sources]
    points = Points.joined(parts)
    row, column = pixel.top - context.top, pixel.left - context.left
    distance = np.maximum(abs(points.x - column), abs(points.y - row))
    near = np.argsort(distance)[: min(MOST_SAMPLES, int((distance < REACH).sum()))]
    window, leading = Window(0, 0, context.height, context.width), len(parts[0].x)

    def seen(values: np.ndarray) -> np.ndarray:
        changed = points._replace(value=values)
        sources = [Scattered(changed.picked(part)) for part in (np.s_[:leading], np.s_[leading:])]
        return model.render(replace(cloud, sources=sources, size=window[2:]), window)[row, column]

    rgb = seen(points.value)
    step = 0.5 * float(np.sqrt(cloud.noise.variance(rgb)).mean()) + 0.02 * float(abs(rgb).mean())
    weights = [(seen(points.value + np.float32(step) * (np.arange(len(distance)) == n)) - rgb) / step for n in near]
    shown = points.picked(near)
    return shown._replace(x=shown.x - column, y=shown.y - row), np.reshape(weights, (-1, 3))


def weight_panels(model: Renderer, cloud: Cloud, context: Window, pixel: Window) -> list[list[Panel]]:
    points, weights = sample_weights(model, cloud, context, pixel)
    panels = []
    for colour, name in enumerate(NAMES):
        image = Image.new("RGB", (PANEL, PANEL), "white")
        sizes = 1 + 12 * np.sqrt(abs(weights[:, colour]) / (abs(weights[:, colour]).max(initial=0) + 1e-12))
        draw_dots(image, np.stack([points.x, points.y], 1) / REACH, points.colour, sizes, weights[:, colour] >= 0)
        panels.append((f"Weights for {name} (rings are negative)", image))
    return [panels]
