"""The kernels of CKN (its Figure 3) and of BPN (its Figure 4)."""

import cv2
import numpy as np
import torch
from PIL import Image

from burstfuse.core.window import Window
from burstfuse.models.renderer import Renderer
from burstfuse.models.stack import slots
from burstfuse.networks.bpn.filtering import pixel_kernels
from burstfuse.networks.bpn.network import BasisPrediction
from burstfuse.networks.ckn.neighbours import PER_FRAME, SampleIndex
from burstfuse.networks.ckn.network import ContinuousKernels
from burstfuse.research.kernels.panels import NAMES, PANEL, Panel, draw_dots, draw_signed
from burstfuse.samples.cloud import Cloud


def paper_panels(model: Renderer, cloud: Cloud, context: Window, pixel: Window) -> list[list[Panel]]:
    with torch.inference_mode():
        if isinstance(model, ContinuousKernels):
            return _continuous(model, cloud, context, pixel)
        assert isinstance(model, BasisPrediction)
        return _basis(model, cloud, context, pixel)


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
            image = draw_signed(kernel[output].view(PANEL, PANEL).numpy() / largest)
            own = (found.colour[0] == colour) & (found.weight[0] > 0)
            draw_dots(image, found.offset[0, own], found.colour[0, own], np.full(own.sum(), 2), own[own])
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
    return draw_signed(cv2.resize(sheet, (PANEL, PANEL), interpolation=cv2.INTER_NEAREST))
