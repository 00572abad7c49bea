"""Running a model over a picture of any size, a tile at a time."""

import math
from dataclasses import replace

import numpy as np

from burstfuse.core.errors import BurstError
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.models import enlarging, grain, zipper
from burstfuse.models.renderer import Renderer, with_context
from burstfuse.samples.cloud import Cloud

USUAL_TILE = 512
LEAST_TILES = 2  # so that even a small picture keeps two cores busy
MULTIPLE = 8  # tiles begin where the cells of a U-Net's coarsest level do, so that none is computed twice


def tiles(size: tuple[int, int], largest: int) -> list[Window]:
    """Nearly equal tiles that cover `size`."""
    counts = [math.ceil(n / largest) for n in size]
    if counts == [1, 1] and max(size) > min(largest // 2, 256):
        counts[int(size[1] > size[0])] = LEAST_TILES
    height, width = (math.ceil(n / count / MULTIPLE) * MULTIPLE for n, count in zip(size, counts, strict=True))
    corners = ((top, left) for top in range(0, size[0], height) for left in range(0, size[1], width))
    return [Window(top, left, height, width).overlap(Window(0, 0, *size)) for top, left in corners]


def render(model: Renderer, cloud: Cloud, workers: Workers, denoise: float = 1.0) -> np.ndarray:
    """(H, W, 3) float32. Below a `denoise` of 1 grain is given back; above it, the model is told of more noise."""
    is_enlarged = cloud.scale > 1 and getattr(model, "interpolates", False)
    size, scale = cloud.size, enlarging.filled_scale(cloud) if is_enlarged else cloud.scale
    cloud = enlarging.shrunk(cloud, scale) if scale < cloud.scale else cloud
    rgb = np.empty((*cloud.size, 3), np.float32)
    told = replace(cloud, noise=cloud.noise.louder(max(denoise, 1)))

    def run(tile: Window) -> None:
        window = with_context(tile, cloud, max(grain.HALO * (denoise < 1), zipper.HALO * is_enlarged))
        pixels = np.asarray(model.render(told, window), np.float32)
        if pixels.shape != (window.height, window.width, 3):
            raise BurstError(
                f"{type(model).__name__}.render: gave shape {pixels.shape} for a window of {window.height} rows and "
                f"{window.width} columns. Return (rows, columns, 3)."
            )
        if is_enlarged:
            pixels = zipper.without_zipper(pixels, scale)
        if denoise < 1:
            pixels = grain.with_grain(pixels, cloud, window, 1 - denoise)
        rgb[tile.within(cloud.window)] = pixels[tile.within(window)]

    workers.each("reconstruct", run, tiles(cloud.size, getattr(model, "tile", USUAL_TILE)))
    return rgb if cloud.size == size else enlarging.enlarged(rgb, size, workers)
