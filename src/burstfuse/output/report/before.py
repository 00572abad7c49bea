"""The reference frame alone, plainly demosaicked, for comparing with a merge."""

from dataclasses import replace

import numpy as np

from burstfuse.core.window import Window
from burstfuse.models.stack import views
from burstfuse.output.picture import Picture
from burstfuse.output.shading import correct_shading, shading_gains
from burstfuse.samples.cloud import Cloud


def reference_alone(picture: Picture, reference: Cloud, window: Window) -> np.ndarray:
    """(H, W, 3) linear camera RGB for a `window` of `picture.rgb`, from a cloud of the `reference` alone."""
    pictures, _ = views(reference, window)
    rgb = pictures[0]
    clipped = rgb.max(2, keepdims=True) > 0.95 * picture.frame.levels.ceiling
    rgb = np.where(clipped, np.minimum(rgb, picture.neutral * picture.frame.levels.ceiling), rgb).astype(np.float32)
    geometry = picture.geometry
    top, left, height, width = (round(n / geometry.scale) for n in window)
    crop = Window(geometry.crop.top + top, geometry.crop.left + left, max(height, 1), max(width, 1))
    correct_shading(rgb, shading_gains(picture.frame.lens, replace(geometry, crop=crop)))
    return rgb
