"""A renderer for a picture seen from afar, which needs no network."""

import numpy as np

from burstfuse.core.window import Window
from burstfuse.models.lattice import empty_lattice, splat
from burstfuse.samples.cloud import Cloud

LARGEST_SCALE = 0.5  # at which every pixel still has samples of every colour
MOST_SOURCES = 6  # of a long burst: each pixel is the mean of many samples already


class Binning:
    """Each pixel is the weighted mean of the samples around it."""

    tile = 128  # its samples then fit in a core's cache

    def render(self, cloud: Cloud, window: Window) -> np.ndarray:
        lattice = empty_lattice(window, 1)
        for source in cloud.sources[:: -(-len(cloud.sources) // MOST_SOURCES)]:
            splat(lattice, source.points(window), 1)
        total, weight = lattice[:, 1:-2, 1:-2].transpose(3, 1, 2, 0)
        return total / (weight + np.float32(1e-12))
