"""The default model, as it runs without PyTorch. `networks.fast` defines it."""

import numpy as np

from burstfuse.core.graph import Graph, Session
from burstfuse.core.window import Window
from burstfuse.models import lattice
from burstfuse.models.fidelity import held_to_samples
from burstfuse.models.renderer import with_context
from burstfuse.samples.cloud import Cloud

HALO, TILE = 24, 680
MOST_LEVELS = 8  # the coarsest cell is then 256 pixels wide


class FastRenderer:
    tile, interpolates = TILE, True

    def __init__(self, graph: Graph, levels: int) -> None:
        """`levels` is the depth of the graph's U-Net. Raises ValueError if the graph does not fit the lattice."""
        self.graph, self.levels, self.multiple = graph, levels, 2**levels
        self.session = Session(graph, lattice.Lattice._fields)
        if not 0 < levels <= MOST_LEVELS:
            raise ValueError(f"a U-Net of {levels} levels")
        blank = lattice.blank(self.multiple)
        if self.session.run(blank).shape != blank.base.shape:
            raise ValueError("its graph gives no picture")

    def unquantised(self) -> "FastRenderer":
        return FastRenderer(self.graph.unquantised(), self.levels)

    def render(self, cloud: Cloud, window: Window) -> np.ndarray:
        context = with_context(window, cloud, HALO, self.multiple)
        rgb = lattice.to_pixels(self.session.run(lattice.build(cloud, context)))
        return held_to_samples(rgb, cloud, context)[window.within(context)]
