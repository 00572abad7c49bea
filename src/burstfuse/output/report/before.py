"""The reference frame alone, plainly demosaicked, for comparing with a merge."""

from dataclasses import replace

import numpy as np

from burstfuse.core.window import Window
from burstfuse.fusion.result import Result
from burstfuse.models.stack import views
from burstfuse.output.finish import correct_shading, shading_gains


def reference_alone(result: Result, window: Window) -> np.ndarray:
    """(H, W, 3) linear camera RGB for a `window` of `result.rgb`."""
    pictures, _ = views(result.reference_samples, window)
    rgb = pictures[0]
    clipped = rgb.max(2, keepdims=True) > 0.95 * result.frame.levels.ceiling
    rgb = np.where(clipped, np.minimum(rgb, result.neutral * result.frame.levels.ceiling), rgb).astype(np.float32)
    geometry = result.geometry
    top, left, height, width = (round(n / geometry.scale) for n in window)
    crop = Window(geometry.crop.top + top, geometry.crop.left + left, max(height, 1), max(width, 1))
    correct_shading(rgb, shading_gains(result.frame.lens, replace(geometry, crop=crop)))
    return rgb
