"""Running a model over a picture of any size, a tile at a time."""

import math
from typing import TYPE_CHECKING

import numpy as np

from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.models.grain import add_grain
from burstfuse.samples.cloud import Cloud

if TYPE_CHECKING:
    import torch

    from burstfuse.networks.base import Model

LEAST_TILES = 2  # so that even a small picture keeps two cores busy


def tiles(size: tuple[int, int], largest: int, multiple: int) -> list[Window]:
    """Equal tiles that cover `size`, with corners and sides on multiples of `multiple`."""
    counts = [math.ceil(n / largest) for n in size]
    if counts == [1, 1] and max(size) > min(largest // 2, 256):
        counts[int(size[1] > size[0])] = LEAST_TILES
    height, width = (math.ceil(n / count / multiple) * multiple for n, count in zip(size, counts, strict=True))
    return [Window(top, left, height, width) for top in range(0, size[0], height) for left in range(0, size[1], width)]


def render(model: "Model", cloud: Cloud, device: "torch.device", workers: Workers, grain: float = 0.0) -> np.ndarray:
    """(H, W, 3) float32. `grain` is the share of the noise in brightness that is left in."""
    from burstfuse.networks.base import one_thread

    model.check(cloud)
    rgb = np.empty((*cloud.size, 3), np.float32)
    padded = cloud.window.snapped(model.multiple)

    def run(tile: Window) -> None:
        tile = tile.overlap(cloud.window)
        context = tile.snapped(model.multiple).grown(model.halo).overlap(padded)
        pixels = model.render(cloud, context, device, context if grain else tile)
        if grain:
            add_grain(pixels, cloud, context, grain)
        rgb[tile.within(cloud.window)] = pixels[tile.within(context)]

    with one_thread():  # which new threads inherit: a tile for each core beats all cores on each tile
        workers.each("reconstruct", run, tiles(cloud.size, model.tile, model.multiple))
    return rgb
