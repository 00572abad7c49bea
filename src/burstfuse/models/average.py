"""The plainest merge: demosaick each frame, then align and average."""

import numpy as np

from burstfuse.core.window import Window
from burstfuse.models.renderer import with_context
from burstfuse.models.stack import Demosaicker, quick_demosaick, views
from burstfuse.samples.cloud import Cloud


class AlignedAverage:
    def render(self, cloud: Cloud, window: Window) -> np.ndarray:
        return averaged(cloud, window, quick_demosaick)


def averaged(cloud: Cloud, window: Window, demosaick: Demosaicker, halo: int = 0) -> np.ndarray:
    """`halo` is the context that `demosaick` needs, beyond what `views` gives it."""
    context = with_context(window, cloud, halo)
    pictures, weights = views(cloud, context, exact=True, demosaick=demosaick)
    return np.average(pictures, 0, weights + np.float32(1e-6))[window.within(context)]
