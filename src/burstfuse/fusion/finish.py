"""The last stage: from the model's pixels to a picture."""

import numpy as np

from burstfuse.calibrate.cut import cut_level, undo_cut
from burstfuse.output.balance import white_balance
from burstfuse.output.highlights import mend_highlights
from burstfuse.output.picture import Picture
from burstfuse.output.residual import Residual
from burstfuse.output.shading import correct_shading, shading_gains
from burstfuse.output.survey import Survey
from burstfuse.samples.geometry import Geometry
from burstfuse.weigh.frames import Weights

NOISE_GRID = 128  # points along each side of the map of the noise that is left


def finish(rgb: np.ndarray, weights: Weights, geometry: Geometry, coverage: np.ndarray) -> tuple[Picture, list[str]]:
    """Changes `rgb` in place. `coverage` is the summary's. Also gives what the user should know."""
    frame = weights.frames[0].exposure.frame
    if frame.monochrome:
        rgb[:] = rgb.mean(2, keepdims=True)
    brightest = max((weighed.exposure for weighed in weights.frames), key=lambda exposure: exposure.light)
    if (floor := cut_level(brightest.frame)) is not None:  # that frame all but makes the shadows
        undo_cut(rgb, brightest.noise, floor / brightest.light, brightest.frame.levels.step * brightest.gain)
    exposures = [weighed.exposure for weighed in weights.frames]
    survey = Survey.of(exposures)
    neutral, note = white_balance(frame, survey)
    shading = shading_gains(frame.lens, geometry)
    mend_highlights(rgb, neutral, weights.headroom, shading, geometry)
    correct_shading(rgb, shading)
    fed = geometry.from_sensor(coverage, (min(len(rgb), NOISE_GRID), min(rgb.shape[1], NOISE_GRID)))
    residual = Residual.of(weights.noise, [exposure.light for exposure in exposures], fed, shading[..., 1])
    return Picture(rgb, neutral, frame, geometry, survey, residual), [note] if note else []
