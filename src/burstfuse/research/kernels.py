"""Pictures of what a model did at one pixel."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Header
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.files.bare import Layout
from burstfuse.fusion import pipeline
from burstfuse.fusion.assemble import assemble
from burstfuse.fusion.burst import read_burst
from burstfuse.fusion.models import load_model
from burstfuse.fusion.options import Options
from burstfuse.models import lattice
from burstfuse.models.stack import slots
from burstfuse.networks.base import Model
from burstfuse.networks.bpn.filtering import pixel_kernels
from burstfuse.networks.bpn.network import BasisPrediction
from burstfuse.networks.ckn.neighbours import PER_FRAME, SampleIndex
from burstfuse.networks.ckn.network import ContinuousKernels
from burstfuse.networks.fast.network import Fast
from burstfuse.output.develop import Look
from burstfuse.output.finish import white_balance
from burstfuse.samples.cloud import Cloud, Points
from burstfuse.samples.geometry import sensor_window
from burstfuse.samples.scattered import Scattered

PANEL, GAP, CAPTION = 300, 10, 24
NAMES = ("red", "green", "blue")
INKS = ((225, 45, 45), (20, 150, 60), (50, 90, 240))
REACH = 5  # pixels around the fast model's pixel whose samples are shown
SURROUNDINGS = 18
MOST_SAMPLES = 600
Panel = tuple[str, Image.Image]


def explain_pixel(headers: Sequence[Header], layout: Layout | None, options: Options, x: int, y: int) -> Image.Image:
    """A sheet about the pixel at (x, y) of the upright picture."""
    pipeline.check(headers, options)
    header = headers[options.reference or 0]
    pixel = sensor_window(header.name, (x, y, 1, 1), header.size, header.orientation)
    model, device = load_model(options.model, options.device, accelerated=False)  # rounding hides small changes
    if not isinstance(model, Fast | ContinuousKernels | BasisPrediction):
        raise BurstError(f"{options.model}: its kernels cannot be drawn. Use fast, ckn or bpn.")
    scene = assemble(read_burst(headers, layout, Workers()), options, Workers())
    model.check(scene.cloud)
    around = pixel.grown(SURROUNDINGS).overlap(scene.cloud.window)
    rgb = model.render(scene.cloud, around.snapped(model.multiple), device)[
        around.within(around.snapped(model.multiple))
    ]
    frame = scene.frames[0].exposure.frame
    square = np.zeros((2 * SURROUNDINGS + 1,) * 2 + (3,), np.uint8)
    look = Look.choose(rgb, white_balance(frame, rgb)[0], frame.metadata)
    square[around.within(pixel.grown(SURROUNDINGS))] = look.apply(rgb)
    return _draw(model, scene.cloud, pixel, square)


def _draw(model: Model, cloud: Cloud, pixel: Window, surroundings: np.ndarray) -> Image.Image:
    """`surroundings` is a uint8 sRGB square with the pixel at its centre."""
    context = pixel.snapped(model.multiple).grown(max(model.halo, 32)).overlap(cloud.window.snapped(model.multiple))
    scene = Image.fromarray(surroundings).resize((PANEL, PANEL), Image.Resampling.NEAREST)
    half = PANEL / len(surroundings) / 2 + 1
    ImageDraw.Draw(scene).rectangle([PANEL / 2 - half] * 2 + [PANEL / 2 + half] * 2, outline="yellow", width=2)
    with torch.inference_mode():
        if isinstance(model, Fast):
            rows = _sample_weights(model, cloud, context, pixel)
        elif isinstance(model, ContinuousKernels):
            rows = _continuous(model, cloud, context, pixel)
        else:
            assert isinstance(model, BasisPrediction)
            rows = _basis(model, cloud, context, pixel)
    rows[0].insert(0, ("The pixel, in the sensor's orientation", scene))
    return _sheet(rows)


def sample_weights(model: Fast, cloud: Cloud, context: Window, pixel: Window) -> tuple[Points, np.ndarray]:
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
        inputs = lattice.build(replace(cloud, sources=sources), window)
        return model(*(torch.from_numpy(array)[None] for array in inputs))[0, :, row, column].numpy()

    rgb = seen(points.value)
    step = 0.5 * float(np.sqrt(cloud.noise.variance(rgb)).mean()) + 0.02 * float(abs(rgb).mean())
    weights = [(seen(points.value + np.float32(step) * (np.arange(len(distance)) == n)) - rgb) / step for n in near]
    shown = points.picked(near)
    return shown._replace(x=shown.x - column, y=shown.y - row), np.reshape(weights, (-1, 3))


def _sample_weights(model: Fast, cloud: Cloud, context: Window, pixel: Window) -> list[list[Panel]]:
    points, weights = sample_weights(model, cloud, context, pixel)
    panels = []
    for colour, name in enumerate(NAMES):
        image = Image.new("RGB", (PANEL, PANEL), "white")
        sizes = 1 + 12 * np.sqrt(abs(weights[:, colour]) / (abs(weights[:, colour]).max(initial=0) + 1e-12))
        _dots(image, np.stack([points.x, points.y], 1) / REACH, points.colour, sizes, weights[:, colour] >= 0)
        panels.append((f"Weights for {name} (rings are negative)", image))
    return [panels]


def _continuous(model: ContinuousKernels, cloud: Cloud, context: Window, pixel: Window) -> list[list[Panel]]:
    frames, noise = (torch.from_numpy(array)[None] for array in slots(cloud, context, model.config["frames"]))
    row, column = pixel.top - context.top, pixel.left - context.left
    code = model.encode(frames, noise)[:, row * context.width + column]
    found = SampleIndex(cloud, context).around(np.array([[row, column]]), PER_FRAME * len(cloud.sources))
    axis = torch.linspace(-1, 1, PANEL)
    offsets = torch.cartesian_prod(axis, axis).flip(1)[None]
    kernels = [model.weights(code, offsets, torch.eye(3)[c].expand(1, PANEL * PANEL, 3))[0] for c in range(3)]
    rows = []
    for output, name in enumerate(NAMES):
        panels = []
        largest = max(float(kernel[output].abs().max()) for kernel in kernels)
        for colour, kernel in enumerate(kernels):
            image = _signed(kernel[output].view(PANEL, PANEL).numpy() / largest)
            own = (found.colour[0] == colour) & (found.weight[0] > 0)
            _dots(image, found.offset[0, own], found.colour[0, own], np.full(own.sum(), 2), own[own])
            panels.append((f"Kernel for {name}, on {NAMES[colour]} samples", image))
        rows.append(panels)
    return rows


def _basis(model: BasisPrediction, cloud: Cloud, context: Window, pixel: Window) -> list[list[Panel]]:
    basis, coefficients = model.predict(*(torch.from_numpy(array)[None] for array in model.inputs(cloud, context)))
    green = basis[0, model.channels // 2]
    mix = coefficients[0, :, pixel.top - context.top, pixel.left - context.left].view(-1, len(green))
    kernels = torch.stack([pixel_kernels(green, mix[t % len(mix)])[t] for t in range(model.frames)])
    order = mix.sum(0).argsort(descending=True)
    return [
        [
            ("Its kernel in each frame", _contact_sheet(kernels / kernels.max(), 3)),
            (
                "The strongest basis kernels, one a row",
                _contact_sheet(_each_scaled(green[order[:8]]).flatten(0, 1), model.frames),
            ),
            (
                "The whole basis, summed over frames",
                _contact_sheet(_each_scaled(green[order].sum(1)), int(len(green) ** 0.5) + 1),
            ),
        ]
    ]


def _each_scaled(kernels: torch.Tensor) -> torch.Tensor:
    return kernels / kernels.amax(tuple(range(1, kernels.ndim)), keepdim=True)


def _contact_sheet(kernels: torch.Tensor, columns: int) -> Image.Image:
    """(N, K, K) kernels from 0 to 1, in rows."""
    cells = np.pad(kernels.sqrt().numpy(), ((0, -len(kernels) % columns), (0, 1), (0, 1)), constant_values=-0.25)
    sheet = np.vstack([np.hstack(list(row)) for row in np.split(cells, len(cells) // columns)])
    side = max(sheet.shape)
    sheet = np.pad(sheet, [(0, side - n) for n in sheet.shape], constant_values=-0.25)
    return _signed(cv2.resize(sheet, (PANEL, PANEL), interpolation=cv2.INTER_NEAREST))


def _signed(values: np.ndarray) -> Image.Image:
    """From -1, violet, through white to 1, dark orange."""
    ramp = np.array([(70, 40, 150), (255, 255, 255), (245, 160, 50), (130, 50, 0)]).T
    return Image.fromarray(np.dstack([np.interp(values, (-1, 0, 0.5, 1), stops) for stops in ramp]).astype(np.uint8))


def _dots(image: Image.Image, places: np.ndarray, colours: np.ndarray, sizes: np.ndarray, filled: np.ndarray) -> None:
    """`places` run from -1 to 1."""
    pen = ImageDraw.Draw(image)
    for n in np.argsort(-sizes):
        ink = INKS[colours[n]]
        pen.circle(((places[n] + 1) * PANEL / 2).tolist(), float(sizes[n]), ink if filled[n] else None, ink)
    pen.line([PANEL / 2 - 5, PANEL / 2, PANEL / 2 + 5, PANEL / 2], "black")
    pen.line([PANEL / 2, PANEL / 2 - 5, PANEL / 2, PANEL / 2 + 5], "black")


def _sheet(rows: list[list[Panel]]) -> Image.Image:
    columns = max(map(len, rows))
    sheet = Image.new("RGB", (GAP + columns * (PANEL + GAP), GAP + len(rows) * (PANEL + CAPTION + GAP)), "#e8e8e8")
    for r, row in enumerate(rows):
        for c, (caption, image) in enumerate(row, columns - len(row)):
            left, top = GAP + c * (PANEL + GAP), GAP + r * (PANEL + CAPTION + GAP)
            ImageDraw.Draw(sheet).text((left, top), caption, "black", ImageFont.load_default(15))
            sheet.paste(image, (left, top + CAPTION))
    return sheet
