"""What the merge asks of a model."""

from typing import Protocol, runtime_checkable

import numpy as np

from burstfuse.core.window import Window
from burstfuse.samples.cloud import Cloud


@runtime_checkable
class Renderer(Protocol):
    """Turns samples into pixels, a tile at a time and from several threads at once.

    It may have these attributes:
        tile: The longest side that it wants to be asked for; by default 512.
        interpolates: If true, it is not asked for a finer scale than the frames can fill; see `enlarging`.
    """

    def render(self, cloud: Cloud, window: Window) -> np.ndarray:
        """(window.height, window.width, 3) linear camera RGB. It may look at samples outside `window`."""
        ...


def with_context(window: Window, cloud: Cloud, halo: int, multiple: int = 1) -> Window:
    """`window` and `halo` more pixels on each side, as far as the picture goes, with its edges on `multiple`s."""
    return window.snapped(multiple).grown(halo).overlap(cloud.window.snapped(multiple))
