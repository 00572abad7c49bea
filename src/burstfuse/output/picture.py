"""A finished linear picture, with what its files need to say about it."""

from dataclasses import dataclass, field

import numpy as np

from burstfuse.core.frame import Frame
from burstfuse.output.develop import Look
from burstfuse.samples.geometry import Geometry, upright


@dataclass(frozen=True, eq=False)
class Picture:
    """`rgb` is float32 (H, W, 3) linear camera RGB in the sensor's orientation: 0 is black, 1 the reference's white."""

    rgb: np.ndarray = field(repr=False)
    neutral: np.ndarray  # (3,) the camera RGB of white
    frame: Frame = field(repr=False)  # the reference
    geometry: Geometry = field(repr=False)

    def look(self) -> Look:
        """How this picture is developed to sRGB."""
        return Look.choose(self.rgb, self.neutral, self.frame.metadata)

    def developed(self, bits: int = 8) -> np.ndarray:
        """Upright sRGB, as uint8 or, for 16 `bits`, uint16."""
        return np.ascontiguousarray(upright(self.look().apply(self.rgb, bits), self.frame.header.orientation))
