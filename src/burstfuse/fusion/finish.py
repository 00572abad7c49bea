"""The last stage: from the model's pixels to a picture."""

import numpy as np

from burstfuse.calibrate.cut import cut_level, undo_cut
from burstfuse.output.balance import white_balance
from burstfuse.output.highlights import mend_highlights
from burstfuse.output.picture import Picture
from burstfuse.output.shading import correct_shading, shading_gains
from burstfuse.samples.geometry import Geometry
from burstfuse.weigh.frames import Weights


def finish(rgb: np.ndarray, weights: Weights, geometry: Geometry) -> tuple[Picture, list[str]]:
    """Changes `rgb` in place. Also gives what the user should know."""
    frame = weights.frames[0].exposure.frame
    if frame.monochrome:
        rgb[:] = rgb.mean(2, keepdims=True)
    brightest = max((weighed.exposure for weighed in weights.frames), key=lambda exposure: exposure.light)
    if (floor := cut_level(brightest.frame)) is not None:  # that frame all but makes the shadows
        undo_cut(rgb, brightest.noise, floor / brightest.light, brightest.frame.levels.step * brightest.gain)
    neutral, note = white_balance(frame, rgb)
    shading = shading_gains(frame.lens, geometry)
    mend_highlights(rgb, neutral, weights.headroom, shading, geometry)
    correct_shading(rgb, shading)
    return Picture(rgb, neutral, frame, geometry), [note] if note else []
